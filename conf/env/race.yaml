# @package _global_
defaults:
  - override /policy: driver
  - override /search: ga

env:
  _target_: envs_torch.race.Race
search:
  population: 48
  elites: 2
  parents: 0.2
  mutation_rate: 0.15
  mutation_scale: 0.25
episodes: 4
gpu_sizes:
  search.population: 264
  search.parents: 16
  episodes: 8
validation:
  episodes: 100
  finalists: 3
  share: 0.1
stop:
  seconds: 60
