"""A whole population's genes in one sorted table, so that each operator is a few array ops.

A node's id says where it stands: inputs, then outputs, then the hidden nodes in the order in which
they are worked out. A new node's id follows from the connection that it splits, and a connection's
innovation number is the ids of its two ends. So the same change gets the same number in any genome
and generation, with no registry, and a connection to a higher id can never close a loop.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.policies.neat.graph import Tables

ID_BITS = 23
MAX_POPULATION = 125_000  # a key has 17 bits for the genome, and representatives need some
FIRST_HIDDEN = 2**18  # inputs and outputs have the ids below
ITSELF = 2**ID_BITS - 1  # the source of a node's own gene, which so follows its connections
INNOVATION = 2 ** (2 * ID_BITS) - 1  # a key's bits that are the same in any genome


def key(genome: np.ndarray, target: np.ndarray | int, source: np.ndarray | int) -> np.ndarray:
    return (genome << 2 * ID_BITS) | (target << ID_BITS) | source


@dataclass(frozen=True)
class Genes:
    """A row for each connection, output and hidden node. A node's `weight` is its bias."""

    size: int  # of the population
    keys: np.ndarray
    weight: np.ndarray
    activation: np.ndarray

    @cached_property
    def genome(self) -> np.ndarray:
        return self.keys >> 2 * ID_BITS

    @cached_property
    def target(self) -> np.ndarray:
        return (self.keys >> ID_BITS) & ITSELF

    @cached_property
    def source(self) -> np.ndarray:
        return self.keys & ITSELF

    @cached_property
    def bounds(self) -> np.ndarray:
        """The row at which each genome starts, and the end."""
        return np.searchsorted(self.keys, key(np.arange(self.size + 1), 0, 0))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def node_rows(self) -> np.ndarray:
        return np.flatnonzero(self.source == ITSELF)

    @cached_property
    def connection_rows(self) -> np.ndarray:
        return np.flatnonzero(self.source != ITSELF)

    @cached_property
    def node_bounds(self) -> np.ndarray:
        """As `bounds`, in `node_rows`."""
        return np.searchsorted(self.node_rows, self.bounds)

    @cached_property
    def nodes(self) -> np.ndarray:
        """For each genome, its outputs and hidden nodes."""
        return np.diff(self.node_bounds)

    @property
    def connections(self) -> np.ndarray:
        return self.lengths - self.nodes

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each key, and whether that row has it."""
        rows = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return rows, self.keys[rows] == keys

    def rows_of(self, genomes: np.ndarray) -> np.ndarray:
        counts = self.lengths[genomes]
        return np.repeat(self.bounds[genomes + 1] - np.cumsum(counts), counts) + np.arange(
            counts.sum()
        )

    def of(self, genomes: np.ndarray) -> "Genes":
        """A population of copies of these."""
        rows, counts = self.rows_of(genomes), self.lengths[genomes]
        moves = np.repeat(key(np.arange(len(genomes)) - genomes, 0, 0), counts)
        return Genes(
            len(genomes), self.keys[rows] + moves, self.weight[rows], self.activation[rows]
        )

    def followed_by(self, others: "Genes") -> "Genes":
        keys = np.append(self.keys, others.keys + (self.size << 2 * ID_BITS))
        rest = np.append(self.weight, others.weight), np.append(self.activation, others.activation)
        return Genes(self.size + others.size, keys, *rest)

    def only(self, kept: np.ndarray) -> "Genes":
        return Genes(self.size, self.keys[kept], self.weight[kept], self.activation[kept])

    def plus(self, keys: np.ndarray, weight: np.ndarray, activation: np.ndarray) -> "Genes":
        order = np.argsort(keys)
        rows = np.searchsorted(self.keys, keys[order]) + np.arange(len(keys))
        old = np.ones(len(self.keys) + len(keys), bool)
        old[rows] = False
        columns = []
        for own, new in (self.keys, keys), (self.weight, weight), (self.activation, activation):
            columns.append(column := np.empty(len(old), own.dtype))
            column[old], column[rows] = own, new[order]
        return Genes(self.size, *columns)

    def genomes(self, policy: GraphNetwork) -> Tensor:
        """As the policy runs them, but with no spare room. Hidden nodes are numbered in turn."""
        nodes, connections = self.node_rows, self.connection_rows
        source = self.source[connections]
        hidden = np.flatnonzero(source >= FIRST_HIDDEN)
        owner = self.genome[connections[hidden]]
        places = np.searchsorted(self.keys[nodes], key(owner, source[hidden], ITSELF))
        source[hidden] = policy.inputs + places - self.node_bounds[owner]
        fan_in = np.diff(nodes, prepend=-1) - 1
        own = self.weight[nodes], self.activation[nodes]
        tables = Tables(self.nodes, fan_in, *own, source, self.weight[connections])
        return tables.genomes(policy.outputs)

    @classmethod
    def from_graph(cls, graph: Graph) -> "Genes":
        """A population of one, whose hidden nodes have ids at even steps."""
        hidden = np.linspace(FIRST_HIDDEN, ITSELF, graph.hidden + 2)[1:-1].astype(np.int64)
        ids = np.concatenate([np.arange(graph.first_hidden), hidden])
        target = np.concatenate([ids[graph.target], ids[graph.inputs :]])
        source = np.pad(ids[graph.source], (0, len(graph.bias)), constant_values=ITSELF)
        # Two connections between the same nodes are one.
        keys, rows = np.unique(key(np.zeros_like(target), target, source), return_inverse=True)
        weight = np.bincount(rows, np.concatenate([graph.weight, graph.bias]))
        activation = np.zeros(len(keys), np.int8)
        activation[rows[len(graph.weight) :]] = graph.activation
        return cls(1, keys, weight.astype(np.float32), activation)
