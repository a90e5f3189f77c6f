# @package _global_
# Makes champion:acrobot.
defaults:
  - override /env: acrobot

seed: 0
stop:
  generations: 600
