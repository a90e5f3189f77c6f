# @package _global_
defaults:
  - override /policy: fully_recurrent
  - override /search: cmaes

env:
  _target_: envs_torch.double_pole.DoublePole
# One unit that reads its own last push. The task is symmetric, so a bias could only mislead.
policy:
  hidden: []
  bias: false
search:
  population: 12
  sigma: 1.0
  sigma_min: 0.1
  restart_after: 25
episodes: 1 # they all start alike
gpu_sizes:
  search.population: 4096
validation:
  episodes: 1
  finalists: 2
  every: 1
stop:
  fitness: 100000
  generations: 2000
