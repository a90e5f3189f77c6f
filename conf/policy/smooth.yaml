_target_: neuroevo.policies.smooth.SmoothMLP
