# @package _global_
# The first stage of champion:volley. Self-play learns to keep the ball up.
defaults:
  - override /env: volley

policy:
  hidden: [16]
  input_scale: {slime: [2, 4, 0.3, 0.5], ball: [2, 2, 1, 1], opponent: [2, 2, 0.3, 0.5]}
search:
  sigma: 0.15
  learning_rate: 0.03
seed: 0
stop:
  generations: 300
