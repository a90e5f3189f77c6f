# @package _global_
# The third stage of champion:volley: add init=RUN for a run of volley-attack. Less noise allows
# more exact shots.
defaults:
  - volley-attack
  - _self_

search:
  sigma: 0.055
  learning_rate: 0.007
validation:
  episodes: 4000
seed: 1
stop:
  generations: 2500
