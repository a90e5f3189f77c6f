# @package _global_
# champion:snake-any, which ships with env.meal_energy=100. This repeats or replaces all of the
# world's recipe, so that it can outlive it.
defaults:
  - override /env: snake
  - override /policy: mlp
  - override /search: pgpe

env:
  size: [7, 8, 11, 12, 15, 16]
  # Half the energy hurries a snake on these boards as the default does on ones twice as wide,
  # whose games take far longer to play.
  meal_energy: 50
  senses: relative
  instincts: false
  meal_reward: 1
  step_reward: 0
  roaming_reward: 0
  roaming_gap: 22
  crash_reward: 0
  boxed_in_penalty: 0
policy:
  hidden: [16]
  activation: tanh
  output_activation: identity
  input_centre:
    food_offset: 0
    food_side: 0.4
    rays: 0.4
    heading: 0.25
    walls: 0.4
    room: 0.5
    room_food: 0.5
    room_opening: 0.5
  input_scale:
    food_offset: 1
    food_side: 1
    rays: 1
    heading: 0.5
    danger: 2
    room: 2
    room_opening: 3
search:
  population: 64
  optimizer: adam
  learning_rate: 0.05
  sigma: 0.1
episodes: 4
seed: 0
validation:
  episodes: 200
  finalists: 1
  every: 25
stop:
  generations: 300
