"""A network as lists of nodes and connections, and how a genome holds them.

Nodes are numbered: the inputs, the outputs, then the hidden ones in the order in which they are
worked out. The outputs are worked out last. A genome is, in float32:

    the number of hidden nodes
    for each output and hidden node:  where its connections start and end, its bias, its activation
    for each connection, by target:   its source, its weight
    zeros, as far as the caps leave room
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

HEADER, NODE, CONNECTION = 1, 4, 2  # genes in each


def genome_length(nodes: int, connections: int) -> int:
    return HEADER + NODE * nodes + CONNECTION * connections


class Tables(NamedTuple):
    """The outputs and hidden nodes of several networks in a row, and their connections likewise."""

    nodes: np.ndarray  # how many each network has
    fan_in: np.ndarray
    bias: np.ndarray
    activation: np.ndarray
    source: np.ndarray
    weight: np.ndarray

    def genomes(self, outputs: int) -> Tensor:
        """Only as long as the largest needs."""
        first_node, ends = np.cumsum(self.nodes) - self.nodes, np.cumsum(self.fan_in)
        first_connection = (ends - self.fan_in)[first_node]
        counts = np.diff(first_connection, append=len(self.source))
        genes = int((HEADER + NODE * self.nodes + CONNECTION * counts).max())
        rows = np.arange(len(self.nodes)) * genes
        # Added to a place in these tables, each gives the place in a genome.
        node_shift = HEADER - NODE * first_node
        connection_shift = HEADER + NODE * self.nodes - CONNECTION * first_connection
        flat = np.zeros(len(rows) * genes, np.float32)
        flat[rows] = self.nodes - outputs

        at = np.repeat(rows + node_shift, self.nodes) + NODE * np.arange(len(ends))
        end = np.repeat(connection_shift, self.nodes) + CONNECTION * ends
        flat[at], flat[at + 1] = end - CONNECTION * self.fan_in, end
        flat[at + 2], flat[at + 3] = self.bias, self.activation

        at = np.repeat(rows + connection_shift, counts) + CONNECTION * np.arange(len(self.source))
        flat[at], flat[at + 1] = self.source, self.weight
        return torch.from_numpy(flat).view(len(rows), genes)


class Graph(NamedTuple):
    """`bias` and `activation` are for the outputs, then the hidden nodes."""

    inputs: int
    outputs: int
    bias: np.ndarray
    activation: np.ndarray  # places in `activations.NAMES`; the outputs' are not read
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    @classmethod
    def read(cls, genome: Tensor, inputs: int, outputs: int) -> "Graph":
        """Raises a `ValueError` for genes that hold no graph."""
        genes = genome.numpy(force=True)
        hidden = genes[:HEADER].sum()
        if not (
            hidden >= 0 and hidden % 1 == 0 and genome_length(outputs + hidden, 0) <= len(genes)
        ):
            raise ValueError("its genes do not start with a number of hidden nodes")
        nodes = outputs + int(hidden)
        first, end, bias, activation = genes[HEADER : genome_length(nodes, 0)].reshape(-1, NODE).T
        fan_in = (end - first) / CONNECTION
        starts = genome_length(nodes, 0) + CONNECTION * (np.cumsum(fan_in) - fan_in)
        in_turn = (first == starts) | (fan_in == 0)
        if not (in_turn & (fan_in >= 0) & (fan_in % 1 == 0) & (end <= len(genes))).all():
            raise ValueError("its genes do not say where each node's connections are")
        target = inputs + np.repeat(np.arange(nodes), fan_in.astype(np.int64))
        pairs = genes[genome_length(nodes, 0) : genome_length(nodes, len(target))]
        source, weight = pairs.reshape(-1, CONNECTION).T
        if not np.isin(source, np.arange(inputs + nodes)).all():
            raise ValueError("its genes connect a node that it does not have")
        activation, source = activation.astype(np.int64), source.astype(np.int64)
        return cls(inputs, outputs, bias.copy(), activation, source, target, weight.copy())

    @property
    def first_hidden(self) -> int:
        return self.inputs + self.outputs

    @property
    def hidden(self) -> int:
        return len(self.bias) - self.outputs

    @property
    def delayed(self) -> np.ndarray:
        """Which connections carry the last step's value, as their source is not yet worked out."""
        from_output = (self.source >= self.inputs) & (self.source < self.first_hidden)
        return from_output | ((self.target >= self.first_hidden) & (self.source >= self.target))

    def depths(self) -> np.ndarray:
        """For each node, the longest path to it within a step. The outputs come after all."""
        depths, forward = np.zeros(self.inputs + len(self.bias), np.int64), ~self.delayed
        for node in range(self.first_hidden, len(depths)):
            depths[node] = 1 + depths[self.source[forward & (self.target == node)]].max(initial=0)
        depths[self.inputs : self.first_hidden] = depths.max() + 1
        return depths

    def reading(self, factor: np.ndarray, shift: np.ndarray) -> "Graph":
        """The network that does to inputs `x` what this one does to `factor * x + shift`."""
        rest = (0, len(self.bias))
        factor, shift = np.pad(factor, rest, constant_values=1), np.pad(shift, rest)
        added = np.bincount(self.target - self.inputs, self.weight * shift[self.source], rest[1])
        weight = (self.weight * factor[self.source]).astype(np.float32)
        return self._replace(bias=(self.bias + added).astype(np.float32), weight=weight)

    def genome(self, genes: int) -> Tensor:
        order, nodes = np.argsort(self.target, kind="stable"), len(self.bias)
        fan_in = np.bincount(self.target - self.inputs, minlength=nodes)
        connections = self.source[order], self.weight[order]
        tables = Tables(np.array([nodes]), fan_in, self.bias, self.activation, *connections)
        [genome] = tables.genomes(self.outputs)
        return torch.nn.functional.pad(genome, (0, genes - len(genome)))
