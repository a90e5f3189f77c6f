# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.acrobot.Acrobot
policy:
  hidden: [16]
  input_scale: {spin: [0.7, 0.35]}
search:
  population: 256
episodes: 8
gpu_sizes:
  search.population: 1024
  search.parents: 30
validation:
  episodes: 1000
stop:
  seconds: 5
