# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.tag.Tag
policy:
  hidden: [12]
  activation: tanh
search:
  population: 64
episodes: 8
stop:
  seconds: 20
