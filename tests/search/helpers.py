import torch

from neuroevo.search import Outcome, Task


class Driven:
    """A searcher with a function to score it. `metrics` maps genomes to `[P]` for each name."""

    def __init__(self, search, fitness, origin, trained=False, metrics=lambda genomes: {}):
        self._searcher = search.start(Task(origin, trained))
        self._fitness, self._metrics = fitness, metrics

    def __getattr__(self, name):
        return getattr(self._searcher, name)

    def outcome(self, genomes):
        fitness = self._fitness(genomes)
        return Outcome(
            fitness, {name: own[:, None] for name, own in self._metrics(genomes).items()}
        )

    def advance(self, seed):
        self.tell(self.outcome(self.ask(seed)))
        return tuple(map(torch.clone, self.scored()))
