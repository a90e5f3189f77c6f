"""Searches turn scored genomes into better ones. Only this package imports EvoTorch."""

from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Search, Searcher, Task

__all__ = ["Outcome", "Search", "Searcher", "Task"]
