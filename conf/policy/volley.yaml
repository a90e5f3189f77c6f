_target_: neuroevo.policies.volley.baseline.Baseline
world: volley
