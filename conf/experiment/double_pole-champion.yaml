# @package _global_
# Makes champion:double_pole.
defaults:
  - override /env: double_pole

seed: 0
stop:
  generations: 2000
  fitness: 100000
