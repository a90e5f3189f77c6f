# @package _global_
# The short run that the original shows in a browser.
defaults:
  - sheepdog-open-field
  - _self_

search:
  population: 32
episodes: 2
stop:
  generations: 50
