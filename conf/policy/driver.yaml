_target_: neuroevo.policies.race.EvolvableDriver
world: race
