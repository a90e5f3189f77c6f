# @package _global_
# The second stage of champion:bees-homing: add init=RUN for a run of bees-homing.
# What is best for a bee is not quite best for its hive, so clones now play for what they deliver.
defaults:
  - bees-homing
  - _self_

env:
  genomes: shared
  first_day: 4200
  last_flower: end
search:
  population: 32
  sigma: 0.12
  learning_rate: 0.015
episodes: 3
validation:
  episodes: 150
  every: 20
stop:
  generations: 100
