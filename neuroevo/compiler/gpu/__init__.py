"""The CUDA target: one Triton program per episode."""
