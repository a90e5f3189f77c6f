# @package _global_
# The original's second dog, evolved on the two harder fields in turn.
defaults:
  - sheepdog-open-field
  - _self_

env:
  field: [awkward, obstacle]
  ewes: true
  training_ticks: 3600
episodes: 4
stop:
  generations: 200
