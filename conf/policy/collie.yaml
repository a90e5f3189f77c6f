_target_: neuroevo.policies.collie.Collie
world: sheepdog
