_target_: neuroevo.policies.city.RoadCosts
world: city
