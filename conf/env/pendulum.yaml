# @package _global_
defaults:
  - override /policy: mlp
  - override /search: ga

env:
  _target_: envs_torch.pendulum.Pendulum
policy:
  hidden: [16]
  input_scale: {angle: 2, motion: 0.5}
search:
  population: 768
  # Timid networks settle for spinning round and round, which scores about -700.
  first_scale: 1.0
  mutation_rate: 0.2
  mutation_scale: 0.7
episodes: 12
validation:
  episodes: 1000
stop:
  seconds: 5
