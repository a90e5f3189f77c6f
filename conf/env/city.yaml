# @package _global_
defaults:
  - override /policy: road_costs
  - override /search: map_elites

env:
  _target_: envs_torch.city.City
# On a large map, one population settles in the first good corridor that it finds. Keeping the
# best route of each side and length goes on improving the others.
search:
  population: 512
  axes: [side, length]
  mutation: uniform_replace
  mutation_rate: 0.03
  mutation_scale: 1.0
# Nothing in the city is left to chance, so one journey tells all.
episodes: 1
gpu_sizes:
  search.population: 6144
validation:
  episodes: 1
  finalists: 1
  every: 20
stop:
  generations: 400
