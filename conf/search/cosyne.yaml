_target_: neuroevo.search.cosyne.CoSyNE
