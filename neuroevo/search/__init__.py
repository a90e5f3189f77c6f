"""Searches turn scored genomes into better ones. Only this package imports EvoTorch."""

from neuroevo.search.search import Illustrated, Rescorable, Search, Searcher, Task

__all__ = ["Illustrated", "Rescorable", "Search", "Searcher", "Task"]
