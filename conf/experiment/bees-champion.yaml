# @package _global_
# Makes champion:bees.
defaults:
  - override /env: bees

seed: 0
stop:
  generations: 1211
