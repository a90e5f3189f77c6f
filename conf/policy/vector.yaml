_target_: neuroevo.policies.vector.Vector
