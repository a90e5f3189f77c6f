_target_: neuroevo.policies.neat.GraphNetwork
