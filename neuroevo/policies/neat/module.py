"""One graph as a torch module, with a parameter for each connection that it has and no more."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.policies.neat.activations import FUNCTIONS, NAMES
from neuroevo.policies.neat.graph import Graph
from neuroevo.policies.network import ACTIVATIONS


class _Group(NamedTuple):
    """Nodes of one depth and activation, which are worked out at once."""

    activation: int
    nodes: slice  # of the buffer `_nodes`
    terms: slice  # of `_columns` and `_connections`, with as many for each node


class GraphModule(nn.Module):
    """Its state dict holds the `Graph`. Only `weight` and `bias` are parameters."""

    activation: Tensor
    source: Tensor
    target: Tensor
    _nodes: Tensor
    _columns: Tensor
    _connections: Tensor

    def __init__(self, graph: Graph, output_activation: str) -> None:
        super().__init__()
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.weight = nn.Parameter(torch.tensor(graph.weight))
        self.bias = nn.Parameter(torch.tensor(graph.bias))
        for name in ("activation", "source", "target"):
            self.register_buffer(name, torch.tensor(getattr(graph, name)))
        self.output_activation = ACTIVATIONS[output_activation]
        self._arrange(graph)
        self.register_load_state_dict_post_hook(_rearrange)

    @property
    def memory_size(self) -> int:
        return 0

    def graph(self) -> Graph:
        parts = self.bias, self.activation, self.source, self.target, self.weight
        return Graph(self.inputs, self.outputs, *(part.numpy(force=True) for part in parts))

    def extra_repr(self) -> str:
        nodes = f"inputs={self.inputs}, outputs={self.outputs}, hidden={self.graph().hidden}"
        return f"{nodes}, connections={len(self.weight)}"

    def forward(self, observation: Tensor) -> Tensor:
        return self._values(observation)[..., -self.outputs :]

    def _values(self, given: Tensor) -> Tensor:
        """A zero to pad with, what is given, and then the groups' nodes in turn."""
        values = torch.cat([torch.zeros_like(given[..., :1]), given], -1)
        weight = torch.cat([self.bias.new_zeros(1), self.weight])
        for group in self._groups:
            nodes = self._nodes[group.nodes]
            terms = values[..., self._columns[group.terms]] * weight[self._connections[group.terms]]
            sums = terms.unflatten(-1, (len(nodes), -1)).sum(-1) + self.bias[nodes]
            is_last = group is self._groups[-1]
            function = self.output_activation if is_last else FUNCTIONS[NAMES[group.activation]]
            values = torch.cat([values, function(sums)], -1)
        return values

    def _arrange(self, graph: Graph) -> None:
        own = np.arange(len(graph.bias))
        kinds = np.where(own < graph.outputs, 0, graph.activation)
        stages = graph.depths()[graph.inputs :] * len(NAMES) + kinds
        order = np.argsort(stages, kind="stable")
        given = 1 + graph.inputs + self.memory_size
        self._places = (given + np.argsort(order)).tolist()  # of each node, among the values
        now = np.concatenate([1 + np.arange(graph.inputs), self._places])
        reads = np.where(graph.delayed, 1 + graph.source, now[graph.source])

        self._groups: list[_Group] = []
        connections: list[int] = []  # counted from 1, with 0 for padding
        done = 0
        for stage in np.unique(stages):
            nodes = own[stages == stage]
            rows = [1 + np.flatnonzero(graph.target == graph.inputs + node) for node in nodes]
            width, start = max(1, *map(len, rows)), len(connections)
            for row in rows:
                connections += [*row.tolist(), *[0] * (width - len(row))]
            spans = slice(done, done + len(nodes)), slice(start, len(connections))
            self._groups.append(_Group(int(stage) % len(NAMES), *spans))
            done += len(nodes)
        tables = order, np.pad(reads, (1, 0))[connections], connections
        for name, table in zip(("_nodes", "_columns", "_connections"), tables, strict=True):
            self.register_buffer(name, torch.tensor(table).to(self.source), persistent=False)


def _rearrange(module: GraphModule, keys: object) -> None:
    """What was loaded may be another graph with as many nodes and connections."""
    module._arrange(module.graph())


class RecurrentGraphModule(GraphModule):
    """The memory holds the outputs' and the hidden nodes' last values, and starts at zero."""

    @property
    def memory_size(self) -> int:
        return len(self.bias)

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        values = self._values(torch.cat([observation, memory], -1))
        return values[..., -self.outputs :], values[..., self._places]
