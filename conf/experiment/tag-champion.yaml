# @package _global_
# Makes champion:tag. More opponents for each genome make its rank less a matter of luck.
defaults:
  - override /env: tag
  - override /search: ga

search:
  population: 96
episodes: 20
seed: 0
stop:
  generations: 800
