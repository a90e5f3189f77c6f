_target_: neuroevo.policies.drivers.QLearner
world: race
