# @package _global_
# Makes champion:cartpole.
defaults:
  - override /env: cartpole

seed: 0
stop:
  generations: 100
