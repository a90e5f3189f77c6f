# @package _global_
# Makes champion:lander.
defaults:
  - override /env: lander

seed: 0
stop:
  generations: 500
