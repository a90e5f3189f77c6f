_target_: neuroevo.policies.mlp.MLP
