# @package _global_
# Makes champion:mountain_car.
defaults:
  - override /env: mountain_car

seed: 0
stop:
  generations: 600
