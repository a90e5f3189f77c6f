# hydra/launcher=joblib
n_jobs: -1 # one for each GPU, or else for each core
batch_size: "1"
