_target_: neuroevo.search.cmaes.CMAES
