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
  population: 500
episodes: 4
stop:
  seconds: 60
