# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.cars.Cars
policy:
  hidden: [8]
  activation: tanh
  output_activation: tanh
  # The rays to the sides are short, and would otherwise count for little.
  input_centre:
    rays: [0.09, 0.1, 0.12, 0.16, 0.28, 0.45, 0.28, 0.16, 0.12, 0.1, 0.09]
    motion: [0.3, 0]
  input_scale:
    rays: [10, 8, 6, 4, 3, 3, 3, 4, 6, 8, 10]
    motion: [4, 4]
search:
  population: 200
  mutation_rate: 0.1
  mutation_scale: 0.2
  # From 0.5, a lucky car often finishes in generation 1, and there is no learning to watch.
  first_scale: 0.1
episodes: 1
gpu_sizes:
  search.population: 2000
  search.parents: 30
  episodes: 2
validation:
  episodes: 40
stop:
  seconds: 30
