# @package _global_
# The last stage of champion:volley: add init=RUN for a run of volley-steady. Beside that stage's
# opponents, it needs those of:
#   neuroevo train -m experiment=volley-strong-rival seed=901,902 out=runs/volley-strong-rival
defaults:
  - volley-steady
  - _self_

opponents: # a run's generations play different shots
  - baseline:volley
  - runs/volley-strong-rival/seed-901
  - runs/volley-strong-rival/seed-902
  - runs/volley-rival/seed-1
  - runs/volley-strong-rival/seed-901@1500
  - runs/volley-strong-rival/seed-902@1500
  - runs/volley-rival/seed-2
  - runs/volley-strong-rival/seed-901@3500
  - runs/volley-strong-rival/seed-902@3500
  - runs/volley-rival/seed-3
  - runs/volley-strong-rival/seed-901@5500
  - runs/volley-strong-rival/seed-902@5500
  - runs/volley-rival/seed-4
  - runs/volley-rival/seed-5
  - runs/volley-rival/seed-6
search:
  sigma: 0.055
  learning_rate: 0.001
validation:
  episodes: 8000
  every: 3000
seed: 4
stop:
  generations: 6000
