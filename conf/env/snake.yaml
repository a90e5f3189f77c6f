# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.snake.Snake
  # Paying for time leads past the greedy snake, which stalls near 25 meals, to ones that coil.
  step_reward: 0.025
policy:
  hidden: [14, 8]
  activation: relu
  # An obstacle one, two and three cells away then reads -0.5, 0 and 0.5.
  input_centre: {rays: 0.2}
  input_scale: {rays: 5}
search:
  # Many parents and no elites: crossover then averages out the luck of single games.
  population: 1000
  parents: 0.25
  elites: 0
episodes: 1
stop:
  seconds: 60
