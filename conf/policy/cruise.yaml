_target_: neuroevo.policies.drivers.Cruise
world: race
