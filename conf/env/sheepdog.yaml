# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.sheepdog.Sheepdog
policy:
  hidden: [10]
search:
  population: 128
episodes: 2
stop:
  seconds: 60
