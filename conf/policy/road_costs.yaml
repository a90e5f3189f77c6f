_target_: neuroevo.policies.city.routes.RoadCosts
world: city
