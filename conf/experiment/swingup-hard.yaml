# @package _global_
# champion:swingup-hard. It trains on as many episodes as EvoJAX's benchmark.
defaults:
  - override /env: swingup

env:
  hard: true
policy:
  input_scale: # these starts are faster
    cart: [1, 0.3]
    pole: [2, 2, 0.2]
stop:
  generations: 1000
