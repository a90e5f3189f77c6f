# @package _global_
# Bees that fly home by their network. The first stage of champion:bees-homing, from scratch.
defaults:
  - override /env: bees
  - override /policy: courses

env:
  homing: network
  last_flower: recall # or a good hive would end its day before it had practised the way home
  day_growth: 60
  nectar_reward: 2000 # bees that race each other for flowers take risks that the colony pays for
  waste_reward: -1500
  sleep_reward: 10000
  survival_reward: 4000
search:
  population: 192
  sigma: 0.1
  learning_rate: 0.02
seed: 0
stop:
  generations: 200
