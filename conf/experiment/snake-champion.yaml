# @package _global_
# The last stage of champion:snake: add init=RUN for a run of snake-coiling. Only meals count here.
defaults:
  - snake-coiling
  - _self_

env:
  senses: keen
  step_reward: 0
  roaming_reward: 0
search:
  parents: 0.25
  mutation_rate: 0.05
validation:
  episodes: 300
stop:
  generations: 800
