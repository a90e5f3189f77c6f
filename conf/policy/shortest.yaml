_target_: neuroevo.policies.city.routes.Shortest
world: city
