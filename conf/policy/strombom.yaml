_target_: neuroevo.policies.strombom.Strombom
world: sheepdog
