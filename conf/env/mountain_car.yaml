# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.mountain_car.MountainCar
policy:
  hidden: [16]
  input_centre: {car: [-0.5, 0]}
  input_scale: {car: [3, 60]}
search:
  population: 256
episodes: 16
gpu_sizes:
  search.population: 512
  search.parents: 30
validation:
  episodes: 1000
stop:
  seconds: 5
