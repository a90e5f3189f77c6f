# @package _global_
# Each bee tries a genome of its own, which tells 24 times as much as a hive of clones does.
defaults:
  - override /policy: smooth
  - override /search: pgpe

env:
  _target_: envs_torch.bees.Bees
  genomes: per_bee
  day_growth: 15
  distance_reward: 0.1
  nectar_reward: 5000
  waste_reward: -7500
  sleep_reward: 0
  survival_reward: 15000
policy:
  hidden: [8]
  output_activation: tanh
  first_output: 0.3
search:
  population: 288
  sigma: 0.15
  learning_rate: 0.025
  beta2: 0.99
episodes: 1
gpu_sizes:
  search.population: 3168
  search.learning_rate: 0.05
validation:
  episodes: 48
  finalists: 1
  share: 0.06
stop:
  seconds: 120
