_target_: neuroevo.policies.race.Cruise
world: race
