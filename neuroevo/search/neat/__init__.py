"""NeuroEvolution of Augmenting Topologies (Stanley and Miikkulainen 2002)."""

from neuroevo.search.neat.settings import NEAT

__all__ = ["NEAT"]
