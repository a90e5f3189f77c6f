# @package _global_
# The original's one hive: a perceptron for each bee, and the worse half replaced every day.
defaults:
  - override /env: bees
  - override /policy: mlp
  - override /search: ga

env:
  day_growth: 100
  distance_reward: 1
  nectar_reward: 10000
  sleep_reward: 1000
  survival_reward: 0
  waste_reward: 0
policy:
  hidden: []
  output_activation: tanh
search:
  population: 24
  elites: 0.5
  parents: 0.5
  selection: paired
  crossover: none
  score_memory: 0.5
  mutation: uniform_add
  mutation_rate: 0.31
  mutation_scale: 0.25
  first_population: uniform
  first_scale: 0.5
validation:
  finalists: 4
stop:
  generations: 1000
