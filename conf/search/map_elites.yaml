_target_: neuroevo.search.map_elites.MapElites
