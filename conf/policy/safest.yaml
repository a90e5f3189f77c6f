_target_: neuroevo.policies.city.routes.Safest
world: city
