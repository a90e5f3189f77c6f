# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.cartpole.CartPole
policy:
  hidden: []
  input_scale: {cart: [0.5, 1], pole: [10, 2]}
search:
  population: 150
episodes: 8
gpu_sizes:
  search.population: 1024
  search.parents: 30
validation:
  episodes: 1000
stop:
  fitness: 500
  seconds: 5
