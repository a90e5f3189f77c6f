"""Networks of any shape, which `search=neat` grows."""

from neuroevo.policies.neat.graph import Graph
from neuroevo.policies.neat.policy import GraphNetwork

__all__ = ["Graph", "GraphNetwork"]
