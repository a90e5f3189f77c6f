_target_: neuroevo.policies.bees.forager.Forager
world: bees
