# @package _global_
# The first stage of champion:snake. It replaces the world's recipe, so that it can outlive it.
defaults:
  - override /env: snake
  - override /policy: mlp
  - override /search: ga

env:
  step_reward: 0.02
  roaming_reward: 0.03
  roaming_gap: 22
  crash_reward: 0
policy:
  hidden: [14, 8]
  activation: relu
  input_centre: {food_side: 0.2, rays: 0.27}
  input_scale: {food_offset: 1.5, food_side: 0.8, rays: 4, heading: 1.3}
search:
  population: 400
  parents: 0.1
  elites: 0
  mutation_rate: 0.03
  mutation_scale: 0.3
  first_scale: 0.3
  islands: 1
  stall_check: null
  average_parents: false
episodes: 1
validation:
  finalists: 4
seed: 0
stop:
  generations: 1000
