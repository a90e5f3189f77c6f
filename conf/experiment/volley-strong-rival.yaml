# @package _global_
# An opponent for the last stage of champion:volley: the recipe, for about a minute of two cores.
defaults:
  - override /env: volley

stop:
  generations: 5500
