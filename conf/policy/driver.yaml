_target_: neuroevo.policies.drivers.EvolvableDriver
world: race
