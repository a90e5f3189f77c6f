# @package _global_
# The original's first dog: its genetic algorithm on the open field. It took the best of three runs.
defaults:
  - override /env: sheepdog
  - override /search: ga

env:
  field: open
  training_ticks: 2400
policy:
  hidden: [10]
search:
  population: 48
  elites: 2
  selection: tournament
  tournament_size: 3
  crossover: uniform
  mutation_rate: 0.1
  mutation_scale: 0.3
  first_scale: 0.5
episodes: 3
validation:
  episodes: 30
stop:
  generations: 150
