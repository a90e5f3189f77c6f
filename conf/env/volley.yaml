# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.volley.Volley
policy:
  hidden: [16]
  activation: tanh
  input_centre: {slime: [1.2, 0.15, 0, 0], ball: [1.2, 0.6, 0, 0], opponent: [1.2, 0.15, 0, 0]}
search:
  population: 128
episodes: 4
stop:
  seconds: 60
