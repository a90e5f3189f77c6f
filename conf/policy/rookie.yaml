_target_: neuroevo.policies.drivers.Rookie
world: race
