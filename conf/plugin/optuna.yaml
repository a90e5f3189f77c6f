# hydra/sweeper=optuna
n_trials: 24
n_jobs: 4 # trials that are launched together
max_failure_rate: 0.99 # only a batch in which every trial fails ends the search
sampler:
  seed: 0
