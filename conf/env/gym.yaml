# @package _global_
defaults:
  - override /policy: mlp
  - override /search: snes

env:
  _target_: neuroevo.gym.as_world.GymTask
# Its steps run in Python, so everything is smaller than in the other worlds.
search:
  population: 64
episodes: 2
validation:
  episodes: 20
  finalists: 2
stop:
  seconds: 60
