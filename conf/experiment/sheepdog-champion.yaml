# @package _global_
# The last stage of champion:sheepdog: add init=RUN for a run of sheepdog-drill.
defaults:
  - sheepdog-drill
  - _self_

env:
  field: [strays, obstacle, strays, farm]
search:
  learning_rate: 0.007
episodes: 8
validation:
  episodes: 2000
stop:
  generations: 150
