# @package _global_
defaults:
  - override /policy: mlp
  - override /search: pgpe

env:
  _target_: envs_torch.volley.Volley
  miss_penalty: 0.2 # grades the first generations, which lose nearly every ball
policy:
  hidden: [8]
  activation: tanh
  input_centre: {slime: [0.9, 0.25, 0, 0], ball: [0.9, 0.7, 0, 0], opponent: [0.6, 0.25, 0, 0]}
  input_scale: {slime: [2, 4, 0.3, 0.5], ball: [2, 2, 1, 1], opponent: [0.5, 0.5, 0.1, 0.1]}
search:
  population: 128
  sigma: 0.2
  learning_rate: 0.04
episodes: 4
gpu_sizes:
  search.population: 512
  search.learning_rate: 0.08
  episodes: 8
validation:
  finalists: 1
stop:
  seconds: 20
