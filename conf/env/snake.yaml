# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.snake.Snake
policy:
  hidden: [14, 8]
  activation: relu
search:
  population: 2000
  parents: 0.03
  mutation_rate: 0.1
episodes: 4
stop:
  seconds: 60
