# @package _global_
# The first stage of champion:sheepdog: a dog with keen senses, from scratch.
defaults:
  - override /env: sheepdog
  - override /search: pgpe

env:
  field: [awkward, obstacle, farm]
  senses: keen
  training_ticks: 2400
policy:
  hidden: [24]
search:
  population: 64
  learning_rate: 0.03
  sigma: 0.08
episodes: 3
validation:
  episodes: 150
  finalists: 1
  every: 100
stop:
  generations: 200
