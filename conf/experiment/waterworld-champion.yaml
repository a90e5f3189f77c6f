# @package _global_
# champion:waterworld.
defaults:
  - override /env: waterworld

search:
  population: 256
  learning_rate: 0.01
episodes: 4
validation:
  episodes: 1000
stop:
  generations: 600
