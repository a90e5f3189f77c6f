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
  input_scale: {place: 3, velocity: 3, tilt: 4, contact: 3}
search:
  population: 128
  optimizer: clipup
  learning_rate: 0.2
  sigma: 0.3 # a narrow search is slow to go from hovering to landing
episodes: 8
gpu_sizes:
  search.population: 512
  search.learning_rate: 0.25
validation:
  episodes: 1000 # enough to notice a crash in one start of a hundred
  finalists: 1
stop:
  seconds: 30
