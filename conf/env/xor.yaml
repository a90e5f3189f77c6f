# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.xor.Xor
policy:
  hidden: [4]
  output_activation: sigmoid
search:
  population: 150
  mutation_rate: 0.3
  mutation_scale: 1.0
episodes: 1
gpu_sizes:
  search.population: 8192
  search.parents: 60
validation:
  episodes: 24 # the order of the cases matters to a policy with a memory
  every: 1
stop:
  fitness: 3.9
  generations: 300
