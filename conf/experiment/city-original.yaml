# @package _global_
# The steady-state search of the original demonstration: each generation is one new car.
defaults:
  - override /env: city
  - override /policy: road_costs
  - override /search: ga

env:
  heuristic: manhattan
policy:
  scale: 1.0
search:
  population: 6 # the five fittest so far, and the newcomer
  elites: 5
  parents: 5
  replay_elites: false
  selection: roulette
  crossover: one_point
  mutation: uniform_add
  mutation_rate: 0.3
  mutation_shift: 25 # give or take 25, so from 0 to 50
  mutation_scale: 25
  first_scale: 0 # the first cars have no extra costs
stop:
  generations: 1000
