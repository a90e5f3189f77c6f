# @package _global_
# The second stage of champion:sheepdog: add init=RUN for a run of sheepdog-keen.
# Longer trials and smaller steps work on the rare flocks that it still loses.
defaults:
  - sheepdog-keen
  - _self_

env:
  field: [awkward, farm]
  training_ticks: 5400
search:
  learning_rate: 0.015
  sigma: 0.08
episodes: 8
validation:
  episodes: 2000
  every: 100
stop:
  generations: 192
