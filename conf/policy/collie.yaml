_target_: neuroevo.policies.sheepdog.collie.Collie
world: sheepdog
