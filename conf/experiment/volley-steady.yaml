# @package _global_
# The sixth stage of champion:volley: add init=RUN for a run of volley-defend, whose opponents it
# needs too. Small steps average over the many games that it takes to see a rare loss.
defaults:
  - volley-defend
  - _self_

opponents:
  - baseline:volley
  - runs/volley-rival/seed-1
  - runs/volley-rival/seed-2
  - runs/volley-rival/seed-3
  - runs/volley-rival/seed-4
  - runs/volley-rival/seed-5
  - runs/volley-rival/seed-6
  - runs/volley-rival/seed-1
  - runs/volley-rival/seed-2
  - runs/volley-rival/seed-3
  - runs/volley-rival/seed-4
  - runs/volley-rival/seed-5
  - runs/volley-rival/seed-6
search:
  sigma: 0.05
  learning_rate: 0.0008
validation:
  episodes: 12000
  every: 2000
seed: 3
stop:
  generations: 10000
