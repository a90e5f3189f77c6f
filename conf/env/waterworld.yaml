# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.waterworld.WaterWorld
policy:
  hidden: [100]
  activation: tanh
  # A ray that sees nothing then reads 0. The search is many times slower without this.
  input_centre: {wall: 1, food: 1, poison: 1}
  input_scale: {food: 3, poison: 3, item_velocity_x: 0.1, item_velocity_y: 0.1, velocity: 0.2}
search:
  population: 128
  optimizer: adam
  learning_rate: 0.03
  sigma: 0.1
episodes: 6 # with fewer, sampling 15,704 genes is a large part of the time
validation:
  episodes: 400
  finalists: 1
stop:
  generations: 200
