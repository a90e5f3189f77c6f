"""Hydra config groups, installed as `neuroevo.conf`."""
