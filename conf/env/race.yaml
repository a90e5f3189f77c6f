# @package _global_
defaults:
  - override /policy: driver
  - override /search: ga

env:
  _target_: envs_torch.race.Race
search:
  population: 64
episodes: 4
stop:
  seconds: 60
