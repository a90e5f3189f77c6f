# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.pendulum.Pendulum
policy:
  hidden: [16]
  input_scale: {angle: 2, motion: 0.5}
search:
  population: 256
episodes: 16
validation:
  episodes: 1000
stop:
  seconds: 5
