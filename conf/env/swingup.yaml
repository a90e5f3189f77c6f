# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.swingup.SwingUp
policy:
  hidden: [64, 64]
  activation: tanh
  output_activation: tanh
  input_scale:
    cart: [1, 0.5]
    pole: [2, 2, 0.3]
search:
  population: 128
  optimizer: clipup
  learning_rate: 0.2
  sigma: 0.1
episodes: 8
gpu_sizes:
  search.population: 256
  search.learning_rate: 0.3
validation:
  episodes: 2000 # enough to notice a fall in one start of a hundred
  finalists: 1
stop:
  generations: 1000
