# @package _global_
# Makes champion:city.
defaults:
  - override /env: city

seed: 0
stop:
  generations: 20
