# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.tag.Tag
policy:
  hidden: [12]
  activation: tanh
search:
  population: 48
episodes: 16
gpu_sizes:
  search.population: 96
  search.learning_rate: 0.045
stop:
  seconds: 30
