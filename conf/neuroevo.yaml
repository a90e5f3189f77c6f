# What a run starts from. A world's recipe, an experiment and the overrides go on top, in that
# order. Every other default stands in the dataclass that reads it.
defaults:
  - _self_
  - policy: null
  - search: null
  - env: null
  - experiment: null

env: snake
policy: mlp
search: ga
stop:
  seconds: 60
