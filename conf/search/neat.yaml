_target_: neuroevo.search.neat.NEAT
