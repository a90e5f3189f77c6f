# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.snake.Snake
  # A greedy snake stalls near 25 meals. A dear crash, and a little pay for wide laps, lead on to
  # snakes that coil. Pay for every step would breed snakes that circle until they starve.
  step_reward: 0
  roaming_reward: 0.006
  roaming_gap: 42
  crash_reward: -25
policy:
  hidden: [14, 8]
  activation: relu
  # Inputs then rest near 0 and matter about equally, and a ray is negative only close to a crash.
  input_centre: {food_side: 0.2, rays: 0.27}
  input_scale: {food_offset: 1.5, food_side: 0.8, rays: 4, heading: 1.3}
search:
  # Many parents and no elites: crossover then averages out the luck of single games.
  population: 400
  parents: 0.12
  elites: 0
  # Weights this large drown the later layers' biases, and snakes learn faster for it.
  mutation_rate: 0.08
  mutation_scale: 2
  first_scale: 1
  # A population settles early on its route round the board, and some routes are dead ends.
  islands: 4
  halve_every: 350
  stall_check: 1100
  average_parents: true
episodes: 1
validation:
  finalists: 1  # the parents' mean, in rounds that come four times as often
gpu_sizes:
  search.population: 2000
  episodes: 2
stop:
  seconds: 60
