# @package _global_
# Makes champion:pendulum.
defaults:
  - override /env: pendulum

seed: 0
stop:
  generations: 400
