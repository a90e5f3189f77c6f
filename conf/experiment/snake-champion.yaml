# @package _global_
# Makes champion:snake from a trained run: add init=RUN. Only meals count here.
defaults:
  - override /env: snake

env:
  senses: keen
  step_reward: 0
search:
  population: 500
validation:
  episodes: 300
stop:
  generations: 500
