# @package _global_
# The third stage of champion:sheepdog: add init=RUN for a run of sheepdog-polish.
# A dog that loses one farm flock in fifty learns little from more farms, so it drills on strays.
defaults:
  - sheepdog-polish
  - _self_

env:
  field: [strays, farm, strays]
search:
  population: 48
  learning_rate: 0.02
episodes: 6
validation:
  episodes: 900
  every: 50
stop:
  generations: 250
