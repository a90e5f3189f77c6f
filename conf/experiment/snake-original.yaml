# @package _global_
# The genetic algorithm of the original snake project, without its bugs.
defaults:
  - override /env: snake
  - override /search: ga

env:
  step_reward: 0.01
  roaming_reward: 0
  roaming_gap: 22
  crash_reward: 0
policy:
  input_centre: {food_side: 0, rays: 0}
  input_scale: {food_offset: 1, food_side: 1, rays: 1, heading: 1}
search:
  population: 500
  elites: 0.1
  parents: 0.1
  selection: roulette
  crossover: weighted
  mutation: gaussian
  mutation_rate: 0.03
  mutation_scale: 1.0
  first_population: uniform
  first_scale: 2.0
  islands: 1
  stall_check: null
  average_parents: false
episodes: 1
validation:
  finalists: 4
stop:
  generations: 343
