"""NEAT's generations."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.search.neat.genes import Genes
from neuroevo.search.neat.history import SpeciesHistory
from neuroevo.search.neat.species import Species, adjusted, distances, offspring, speciate
from neuroevo.search.neat.variation import Variation
from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Searcher, Task

if TYPE_CHECKING:
    from neuroevo.search.neat.settings import NEAT

COLUMNS = ("keys", "weight", "activation")


class NeatSearcher(Searcher):
    _genes: Genes
    _members: np.ndarray  # for each genome, its place in `_species`
    _fitness: np.ndarray

    def __init__(self, settings: "NEAT", policy: GraphNetwork, task: Task) -> None:
        self._settings, self._policy, self._task = settings, policy, task
        self._genomes, self._used = task.origin.new_empty(0), 0  # beyond these columns, all is zero
        self._species = Species(np.zeros(1, np.int64), np.full(1, -np.inf), np.zeros(1, np.int64))
        self._founded, self._threshold, self._history = 1, 0.0, SpeciesHistory()
        self._refused = dict.fromkeys(policy.CAPS, 0)
        self._reported: set[str] = set()

    def ask(self, seed: int) -> Tensor:
        chance = np.random.default_rng(seed)
        variation = Variation(self._settings, self._policy, chance)
        if len(self._genomes):
            self._genes, representatives = self._children(variation, chance)
        else:
            self._genes = self._first_population(variation)
            representatives = self._genes.of(np.zeros(1, np.int64))
            spread = distances(self._genes, representatives, self._settings.weight_importance)
            self._threshold = float(np.median(spread))
        self._speciate(representatives)
        self._refused = variation.refused
        self._write_genomes()
        return self._genomes

    def tell(self, outcome: Outcome) -> None:
        self._fitness = outcome.fitness.numpy()
        number, record, idle = self._species
        best = self._best_of_species()
        self._species = Species(number, np.maximum(record, best), (idle + 1) * (best <= record))
        self._history.add(number, np.bincount(self._members))

    def scored(self) -> tuple[Tensor, Tensor]:
        return self._genomes, torch.from_numpy(self._fitness)

    def rescore(self, outcome: Outcome) -> None:
        if not np.array_equal(outcome.fitness.numpy(), self._fitness):
            self._fitness = outcome.fitness.numpy()
            number, _, idle = self._species
            self._species = Species(number, self._best_of_species(), 0 * idle)

    def favourites(self) -> list[Tensor]:
        return [self._genomes[int(self._fitness.argmax())].clone()]

    def figures(self) -> dict[str, float]:
        hidden, connections = self._genes.nodes - self._policy.outputs, self._genes.connections
        leader = self._fitness.argmax()
        return {
            "neat/species": len(self._species.number),
            "neat/threshold": self._threshold,
            "neat/nodes_mean": float(hidden.mean()),
            "neat/nodes_best": int(hidden[leader]),
            "neat/connections_mean": float(connections.mean()),
            "neat/connections_best": int(connections[leader]),
            "neat/capped": sum(self._refused.values()),
        }

    def pictures(self) -> dict[str, Scene]:
        return {"neat/species_over_time": self._history.draw()}

    def notices(self) -> list[str]:
        caps = [cap for cap, count in self._refused.items() if count and cap not in self._reported]
        self._reported.update(caps)
        return [
            f"Networks have reached policy.{cap}={size}, and grow no further. "
            f"To raise it, resume with policy.{cap}={2 * size}."
            for cap in caps
            if (size := getattr(self._policy, cap))
        ]

    def state_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self._genes, name) for name in COLUMNS} | self._species._asdict()
        arrays |= {"members": self._members, "fitness": self._fitness}
        return {name: torch.tensor(array) for name, array in arrays.items()} | {
            "genomes": self._genomes[:, : self._used].clone(),  # for those who read a checkpoint
            "founded": self._founded,
            "threshold": self._threshold,
            "history": self._history.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._members, self._fitness = state["members"].numpy(), state["fitness"].numpy()
        self._genes = Genes(len(self._members), *(state[name].numpy() for name in COLUMNS))
        self._species = Species(*(state[name].numpy() for name in Species._fields))
        self._founded, self._threshold = state["founded"], state["threshold"]
        self._history.load_state_dict(state["history"])
        self._write_genomes()

    def _write_genomes(self) -> None:
        """Over the last generation's, so that the room which the caps leave costs no time."""
        short = self._genes.genomes(self._policy)
        if len(self._genomes) != len(short):
            self._genomes = self._task.origin.new_zeros(len(short), self._policy.genes)
        before, self._used = self._used, short.shape[1]
        self._genomes[:, : self._used], self._genomes[:, self._used : before] = short, 0

    def _first_population(self, variation: Variation) -> Genes:
        if not self._task.trained:
            return variation.first_population()
        graph = Graph.read(self._task.origin, self._policy.inputs, self._policy.outputs)
        places = np.arange(self._settings.population)
        return variation.mutated(Genes.from_graph(graph).of(0 * places), places > 0)

    def _children(self, variation: Variation, chance: np.random.Generator) -> tuple[Genes, Genes]:
        """And the best parent of each species that lives on, which stands for it."""
        settings = self._settings
        standing = np.argsort(self._ranking(chance))
        counts = offspring(self._species, self._members, standing, settings)
        ranked = np.argsort(self._members * len(standing) + standing)  # by species, the best first
        sizes = np.bincount(self._members)
        leaders = np.cumsum(sizes) - sizes

        species = np.repeat(np.arange(len(counts)), counts)
        turn = np.arange(len(species)) - (np.cumsum(counts) - counts)[species]
        # A species with room for few children would stand still if those were all its elites.
        room = np.maximum(counts - 1, standing[ranked[leaders]] == 0)
        elites = np.minimum(np.minimum(settings.elites, sizes), room)
        mutants = turn >= elites[species]
        breeders = np.ceil(settings.parents * sizes).astype(np.int64)
        one, other = chance.integers(breeders[species], size=(2, len(species)))
        other = np.where(chance.random(len(species)) < settings.crossover_rate, other, one)
        pairs = np.where(mutants, [np.minimum(one, other), np.maximum(one, other)], turn)
        children = variation.crossed(self._genes, *ranked[leaders[species] + pairs])

        alive = np.flatnonzero(counts)
        alive = alive[np.argsort(standing[ranked[leaders[alive]]])]
        self._species = self._species.only(alive)
        return variation.mutated(children, mutants), self._genes.of(ranked[leaders[alive]])

    def _ranking(self, chance: np.random.Generator) -> np.ndarray:
        """Of equals, the smaller comes first, down to the size of a first genome."""
        direct = (self._policy.inputs + 1) * self._policy.outputs
        sizes = np.maximum(self._genes.lengths, direct) + chance.random(self._genes.size)
        return np.lexsort([sizes, -self._fitness])

    def _speciate(self, representatives: Genes) -> None:
        members = speciate(self._genes, representatives, self._threshold, self._settings)
        new = np.arange(max(0, members.max() + 1 - representatives.size))
        founded = self._founded + new, np.full(len(new), -np.inf), 0 * new
        species = Species(*map(np.append, self._species, founded))
        alive = np.bincount(members, minlength=len(species.number)) > 0
        self._species, self._members = species.only(alive), (np.cumsum(alive) - 1)[members]
        self._founded += len(new)
        self._threshold = adjusted(self._threshold, int(alive.sum()), self._settings.wanted_species)

    def _best_of_species(self) -> np.ndarray:
        best = np.full(len(self._species.number), -np.inf)
        np.maximum.at(best, self._members, self._fitness.astype(np.float64))
        return best
