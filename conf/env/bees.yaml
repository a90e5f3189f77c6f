# @package _global_
# Each bee tries a genome of its own, which tells 24 times as much as a hive of clones does.
defaults:
  - override /policy: smooth
  - override /search: pgpe

env:
  _target_: envs_torch.bees.Bees
  genomes: per_bee
  day_growth: 20
  distance_reward: 0.1
  nectar_reward: 5000
  waste_reward: -10000
  sleep_reward: 0
  survival_reward: 10000
policy:
  hidden: [8]
  output_activation: tanh
  first_output: 0.3
search:
  population: 192
  sigma: 0.2
  learning_rate: 0.04
  beta2: 0.99
episodes: 1
validation:
  episodes: 32
  finalists: 1
  share: 0.08
stop:
  seconds: 120
