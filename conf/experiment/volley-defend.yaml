# @package _global_
# The fifth stage of champion:volley: add init=RUN for a run of volley-explore. Its opponents come
# from: neuroevo train -m experiment=volley-rival seed=1,2,3,4,5,6 out=runs/volley-rival
defaults:
  - volley-aim
  - _self_

env:
  opponent: genome
opponents:
  - baseline:volley
  - runs/volley-rival/seed-1
  - runs/volley-rival/seed-2
  - runs/volley-rival/seed-3
  - runs/volley-rival/seed-4
  - runs/volley-rival/seed-5
  - runs/volley-rival/seed-6
opponent_share: 1
episodes: 1 # so that a rare loss to a rival is not ranked among the many wins over the baseline
search:
  sigma: 0.08
  learning_rate: 0.004
validation:
  episodes: 6000
  every: 1500
stop:
  generations: 1500
