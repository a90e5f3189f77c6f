_target_: neuroevo.search.cem.CEM
