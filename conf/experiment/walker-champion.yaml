# @package _global_
# Makes champion:walker.
defaults:
  - override /env: walker

seed: 0
stop:
  generations: 900
