_target_: neuroevo.policies.race.Rookie
world: race
