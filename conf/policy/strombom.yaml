_target_: neuroevo.policies.sheepdog.strombom.Strombom
world: sheepdog
