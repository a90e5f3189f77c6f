# @package _global_
# The recipe of champion:snake, with seed 0.
defaults:
  - override /env: snake

env:
  senses: keen
validation:
  episodes: 300
stop:
  generations: 1000
