# @package _global_
# The fourth stage of champion:volley: add init=RUN for a run of volley-aim. With more noise again,
# it finds better shots.
defaults:
  - volley-attack
  - _self_

search:
  sigma: 0.09
  learning_rate: 0.011
validation:
  episodes: 4000
  every: 300
seed: 2
stop:
  generations: 2700
