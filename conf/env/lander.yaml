# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.lander.Lander
  velocity_iterations: 40
  position_iterations: 8
policy:
  hidden: [16]
  input_scale: {place: 3, velocity: 3, tilt: 4}
search:
  population: 128
  optimizer: clipup
  learning_rate: 0.15
  sigma: 0.15
episodes: 4
validation:
  episodes: 400
  finalists: 1
stop:
  seconds: 30
