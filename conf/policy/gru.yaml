_target_: neuroevo.policies.recurrent.GRU
