# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.snake.Snake
  # A greedy snake stalls near 25 meals. Paying for time, and more for wide laps than for tight
  # circles, leads on to snakes that coil.
  step_reward: 0.02
  roaming_reward: 0.03
policy:
  hidden: [14, 8]
  activation: relu
  # Inputs then rest near 0 and matter about equally, and a ray is negative only close to a crash.
  input_centre: {food_side: 0.2, rays: 0.27}
  input_scale: {food_offset: 1.5, food_side: 0.8, rays: 4, heading: 1.3}
search:
  # Many parents and no elites: crossover then averages out the luck of single games.
  population: 400
  parents: 0.1
  elites: 0
  mutation_rate: 0.03
  first_scale: 0.3
episodes: 1
gpu_sizes:
  search.population: 2000
  episodes: 2
stop:
  seconds: 60
