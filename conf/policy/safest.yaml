_target_: neuroevo.policies.city.Safest
world: city
