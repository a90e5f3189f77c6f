# @package _global_
# Makes champion:cars, from cars-sprint's. By now it fails only at rare, sharp bends, so it trains
# on tracks that have them, with little reward for speed.
defaults:
  - cars-sprint
  - _self_

env:
  sharpest_of: 10
  speed_reward: 0.05
search:
  learning_rate: 0.03
  sigma: 0.08
episodes: 32
validation:
  episodes: 600
  every: 20
stop:
  generations: 140
