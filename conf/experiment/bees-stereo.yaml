# @package _global_
# Two eyes that report what they see but not how far away it is.
defaults:
  - override /env: bees

env:
  vision: stereo
policy:
  hidden: [10]
  smoothing: 5
  input_scale: {left_eye: 0.15, right_eye: 0.15}
stop:
  generations: 1000
