# @package _global_
# Two eyes that report what they see but not how far away it is. Makes champion:bees-stereo.
defaults:
  - override /env: bees

env:
  vision: stereo
  day_growth: 5
  distance_reward: 2
  survival_reward: 20000
  waste_reward: -2500 # while most nectar is lost, a greater cost would teach bees to collect none
policy:
  hidden: [10]
  smoothing: 4
  input_scale: {left_eye: 0.2, right_eye: 0.2}
  first_output: 0.5
search:
  population: 384
  learning_rate: 0.04
seed: 0
stop:
  generations: 575
