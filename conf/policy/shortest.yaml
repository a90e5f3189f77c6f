_target_: neuroevo.policies.city.Shortest
world: city
