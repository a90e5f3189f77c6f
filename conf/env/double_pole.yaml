# @package _global_
defaults:
  - override /policy: mlp
  - override /search: cmaes

env:
  _target_: envs_torch.double_pole.DoublePole
policy:
  hidden: []
search:
  population: 16
  sigma: 1.0
episodes: 1 # they all start alike
validation:
  episodes: 1
  finalists: 2
  every: 1
stop:
  fitness: 100000
  generations: 2000
