_target_: neuroevo.search.xnes.XNES
