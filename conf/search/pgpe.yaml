_target_: neuroevo.search.pgpe.PGPE
