# @package _global_
# champion:swingup. It trains on as many episodes as EvoJAX's benchmark.
defaults:
  - override /env: swingup

stop:
  generations: 1000
