# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.walker.Walker
  velocity_iterations: 40
  position_iterations: 12
  warm_up: 600
  variation: 0.2
policy:
  hidden: [32]
  output_activation: tanh
  input_centre: {lidar: [0.4, 0.4, 0.42, 0.45, 0.49, 0.55, 0.65, 0.8, 1, 1]}
  input_scale:
    hull: [2, 10, 2, 4]
    far_leg: [2, 1, 2, 1, 0.3]
    near_leg: [2, 1, 2, 1, 0.3]
search:
  population: 128
  optimizer: clipup
  learning_rate: 0.1
  sigma: 0.1
episodes: 1
gpu_sizes:
  search.population: 1024
  search.learning_rate: 0.2
  episodes: 2
validation:
  share: 0.08
  episodes: 200 # enough to notice a gait that falls now and then
  finalists: 1
stop:
  seconds: 120
