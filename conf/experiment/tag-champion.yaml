# @package _global_
# Makes champion:tag.
defaults:
  - override /env: tag

seed: 0
stop:
  generations: 2000
