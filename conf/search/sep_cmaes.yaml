_target_: neuroevo.search.cmaes.SeparableCMAES
