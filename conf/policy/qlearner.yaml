_target_: neuroevo.policies.race.QLearner
world: race
