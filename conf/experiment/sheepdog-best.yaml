# @package _global_
# The original's best dog: all four fields, and four more inputs. It began as the retrained dog, so
# add init=RUN for a run of sheepdog-retrained. Its sizes were not published; these are ours.
defaults:
  - sheepdog-open-field
  - _self_

env:
  field: [open, awkward, obstacle, farm]
  senses: extended
  training_ticks: 3600
episodes: 8
validation:
  episodes: 120
stop:
  generations: 300
