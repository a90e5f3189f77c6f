# hydra/launcher=submitit_slurm
cpus_per_task: 4
mem_gb: 8
timeout_min: 60
max_num_timeout: 24 # a job that runs out of time is queued again, and resumes
