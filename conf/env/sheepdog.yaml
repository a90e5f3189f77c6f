# @package _global_
# A first full pen is a rare leap, which a GA keeps and PGPE's averaging loses.
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.sheepdog.Sheepdog
policy:
  hidden: [10]
search:
  population: 256
  mutation_rate: 0.1
episodes: 4
gpu_sizes:
  search.population: 512
  search.parents: 26
validation:
  episodes: 400
stop:
  seconds: 60
