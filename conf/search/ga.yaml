_target_: neuroevo.search.ga.GA
