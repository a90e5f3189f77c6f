# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.flappy.Flappy
policy:
  hidden: [16]
  activation: tanh
  input_centre: {pipes: [20, 0, 0]}
  input_scale: {bird: 0.1, pipes: [0.015, 0.03, 0.01]}
search:
  population: 200
  mutation_rate: 0.1
  mutation_scale: 0.3
episodes: 8
gpu_sizes:
  search.population: 1024
  search.parents: 30
validation:
  episodes: 40
stop:
  seconds: 10
