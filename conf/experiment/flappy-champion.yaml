# @package _global_
# Makes champion:flappy. Many long games show up the rare rows of gaps that a bird still fails.
defaults:
  - override /env: flappy

env:
  pipes: 1000
search:
  mutation_rate: 0.06
episodes: 12
validation:
  episodes: 200
seed: 0
stop:
  generations: 200
