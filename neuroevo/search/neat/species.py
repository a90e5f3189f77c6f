"""Sorts genomes into species, and shares out the next generation among them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from neuroevo.search.neat.genes import INNOVATION, Genes

if TYPE_CHECKING:
    from neuroevo.search.neat.settings import NEAT

MERGING = 0.5  # of the threshold; at 1, species would be founded and merged without end
THRESHOLD_GAIN = 0.3
MOST_SPECIES = 2  # times the wanted number; other strangers join the nearest
PROTECTED = 2  # the best species, which never count as stagnant


class Species(NamedTuple):
    """An entry for each that is alive."""

    number: np.ndarray  # in the order of their founding
    record: np.ndarray  # the best fitness that it has had
    idle: np.ndarray  # generations since then

    def only(self, kept: np.ndarray) -> "Species":
        return Species(*(column[kept] for column in self))


def distances(genes: Genes, others: Genes, weight_importance: float) -> np.ndarray:
    """`[genes.size, others.size]`: the genes that only one of two has, and the weights' gap.

    The gap is the root mean square over the genes that both have.
    """
    known, columns = np.unique(others.keys & INNOVATION, return_inverse=True)
    own = genes.keys & INNOVATION
    rows = np.searchsorted(known, own)
    rows[np.append(known, -1)[rows] != own] = len(known)
    has, weights = np.zeros((2, len(known) + 1, others.size), np.float32)
    has[columns, others.genome], weights[columns, others.genome] = 1, others.weight

    def summed(table: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """A sparse product, over each genome's genes."""
        indices, matrix, starts = map(torch.from_numpy, (rows, table, genes.bounds[:-1]))
        scaled = None if factors is None else torch.from_numpy(factors)
        return embedding_bag(indices, matrix, starts, mode="sum", per_sample_weights=scaled).numpy()

    matching, theirs = np.hsplit(summed(np.hstack([has, weights**2])), 2)
    squares = summed(has, genes.weight**2) - 2 * summed(weights, genes.weight) + theirs
    unmatched = (genes.lengths[:, None] + others.lengths).astype(np.float32) - 2 * matching
    return unmatched + weight_importance * np.sqrt(np.maximum(squares, 0) / matching)


def speciate(
    genes: Genes, representatives: Genes, threshold: float, settings: "NEAT"
) -> np.ndarray:
    """For each genome, its nearest representative, or a number beyond theirs for a new species.

    The representatives come from best to worst. One that is near a better one gets no members.
    """
    importance, count = settings.weight_importance, representatives.size
    table = distances(genes.followed_by(representatives), representatives, importance)
    apart = _apart(table[genes.size :], MERGING * threshold)
    members, nearest = (
        apart[table[: genes.size, apart].argmin(1)],
        table[: genes.size, apart].min(1),
    )
    strangers = np.flatnonzero(nearest > threshold)
    room = min(MOST_SPECIES * settings.wanted_species - len(apart), len(strangers))
    if room <= 0:
        return members
    # The children are in their parents' species' order, so founders come from all through them.
    candidates = np.arange(room) * len(strangers) // room
    table = distances(genes.of(strangers), genes.of(strangers[candidates]), importance)
    table = table[:, _apart(table[candidates], threshold)]
    nearer = table.min(1) < nearest[strangers]
    members[strangers[nearer]] = count + table.argmin(1)[nearer]
    return members


def _apart(table: np.ndarray, threshold: float) -> np.ndarray:
    """Those of a square table of distances that are not near an earlier one of them."""
    kept: list[int] = []
    for place, row in enumerate(table.tolist()):
        if all(row[earlier] > threshold for earlier in kept):
            kept.append(place)
    return np.array(kept)


def adjusted(threshold: float, count: int, wanted: int) -> float:
    """Towards the wanted number of species."""
    return min(max(threshold * (count / wanted) ** THRESHOLD_GAIN, 1e-3), 1e9)


def offspring(
    species: Species, members: np.ndarray, standing: np.ndarray, settings: "NEAT"
) -> np.ndarray:
    """How many children each species has. `standing` is each genome's place, from 0 for the best.

    Fitness is shared: a species' claim is its members' mean, so that size alone wins nothing. It is
    taken from places, and so holds for scores of any sign and scale.
    """
    worth = (1 - standing / len(standing)) ** settings.pressure
    claims = np.bincount(members, worth) / np.bincount(members)
    leaders = np.full(len(claims), len(standing))
    np.minimum.at(leaders, members, standing)
    stagnant = species.idle > settings.stagnation
    stagnant[np.argsort(leaders)[:PROTECTED]] = False
    claims[stagnant] = 0
    # The best genome is never lost.
    edges = np.rint(np.cumsum(claims) / claims.sum() * (settings.population - 1))
    return np.diff(edges, prepend=0).astype(np.int64) + (leaders == 0)
