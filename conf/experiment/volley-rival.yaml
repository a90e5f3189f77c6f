# @package _global_
# An opponent for the last three stages of champion:volley: the recipe, cut short.
defaults:
  - override /env: volley

stop:
  generations: 600
