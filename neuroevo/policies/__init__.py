"""Policies: what turns a genome and an observation into an action."""

from neuroevo.policies.policy import Policy

__all__ = ["Policy"]
