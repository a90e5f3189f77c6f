# @package _global_
# Makes champion:lander.
defaults:
  - override /env: lander

episodes: 4
validation:
  episodes: 400
seed: 0
stop:
  generations: 500
