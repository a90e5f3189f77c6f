_target_: neuroevo.policies.recurrent.Elman
