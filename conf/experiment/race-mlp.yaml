# @package _global_
# A network at the wheel. It learns nothing within a season, so short ones are enough to train it.
defaults:
  - override /env: race
  - override /policy: mlp
  - override /search: ga

env:
  races: 4
search:
  population: 256
  elites: 0.02
  parents: 0.1
  mutation_rate: 0.05
  mutation_scale: 0.3
  first_scale: 1.0
episodes: 3
validation:
  episodes: 200
stop:
  generations: 200
