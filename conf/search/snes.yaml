_target_: neuroevo.search.snes.SNES
