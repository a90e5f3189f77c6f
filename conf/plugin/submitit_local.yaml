# hydra/launcher=submitit_local
timeout_min: 43200 # stop.* ends a job, not the launcher
