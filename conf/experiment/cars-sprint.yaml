# @package _global_
# The first stage of champion:cars: one lap of each of many tracks.
defaults:
  - override /env: cars
  - override /search: pgpe

env:
  laps: 1
  speed_reward: 0.3
policy:
  hidden: [16]
search:
  population: 48
  learning_rate: 0.04
  sigma: 0.12
episodes: 24
validation:
  episodes: 1000
  finalists: 1
  every: 25
seed: 0
stop:
  generations: 75
