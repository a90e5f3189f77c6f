# @package _global_
# champion:race.
defaults:
  - override /env: race

seed: 0
stop:
  generations: 160
