# What Hydra's launchers and sweepers see of a sweep. Each job's settings are in its own folder.
defaults:
  - _self_
  - optional plugin@hydra.launcher: null # our settings for the chosen one
  - optional plugin@hydra.sweeper: null
  - override hydra/launcher: together
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

job: 0
hydra:
  output_subdir: null
  job:
    name: neuroevo
    chdir: false
  sweep:
    subdir: .
