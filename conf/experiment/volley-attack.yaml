# @package _global_
# The second stage of champion:volley: add init=RUN for a run of volley-warm-up. The baseline drops
# about one ball a game, so it takes many games to tell which shots trouble it.
defaults:
  - volley-warm-up
  - _self_

env:
  opponent: baseline
  miss_penalty: 0.0
search:
  population: 512
  sigma: 0.1
  learning_rate: 0.015
episodes: 2
validation:
  episodes: 2000
stop:
  generations: 4000
