"""A network whose genome lists its nodes and connections, so that one kernel runs any shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.control import batch_maximum, each, loop, put, take
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from neuroevo.policies.neat.activations import FUNCTIONS, NAMES
from neuroevo.policies.neat.drawing import draw
from neuroevo.policies.neat.graph import CONNECTION, HEADER, NODE, Graph, genome_length
from neuroevo.policies.neat.module import GraphModule, RecurrentGraphModule
from neuroevo.policies.network import ACTIVATIONS, ScaledInputs, input_count, require_activation

SPARE_CONNECTIONS = 256
MAX_NODES, MAX_CONNECTIONS = 2**15, 2**22  # so that float32 counts the genes exactly
NEVER_UNROLLED = 2**30  # as a loop's limit

Lookup = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class GraphNetwork(ScaledInputs):
    """The memory holds every node's value, in the order of `Graph`."""

    world: World
    recurrent: bool = False  # whether a connection may lead back, and carry the last step's value
    activation: str | tuple[str, ...] = "tanh"  # of hidden nodes; from a list, each evolves its own
    output_activation: str = "identity"
    max_nodes: int = 64  # hidden ones
    max_connections: int | None = None  # by default, all from inputs to outputs and 256 more
    input_centre: dict[str, Any] = field(default_factory=dict, hash=False)
    input_scale: dict[str, Any] = field(default_factory=dict, hash=False)

    CAPS: ClassVar[tuple[str, ...]] = ("max_nodes", "max_connections")
    SEARCH: ClassVar[str | None] = "neat"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.activations:
            raise SettingError("activation", "must list at least one name")
        for name in self.activations:
            if name not in FUNCTIONS:
                raise SettingError("activation", f"must be among {', '.join(NAMES)}, not {name}")
        require_activation("output_activation", self.output_activation)
        if self.max_connections is None:
            direct = self.inputs * self.outputs
            object.__setattr__(self, "max_connections", direct + SPARE_CONNECTIONS)
        require_range(self, "max_nodes", low=0, high=MAX_NODES)
        require_range(self, "max_connections", low=1, high=MAX_CONNECTIONS)

    @property
    def inputs(self) -> int:
        return input_count(self.world)

    @property
    def outputs(self) -> int:
        return len(self.world.outputs)

    @property
    def activations(self) -> tuple[str, ...]:
        return (self.activation,) if isinstance(self.activation, str) else self.activation

    @property
    def genes(self) -> int:
        return genome_length(self.outputs + self.max_nodes, self.max_connections or 0)

    def first_genome(self) -> Tensor:
        """It does nothing, but through a node of each kind, so that checks meet them all."""
        codes = [NAMES.index(name) for name in self.activations][: self.max_nodes]
        nodes = np.arange(self.outputs + len(codes))
        every = np.arange(min(2 * len(nodes), self.max_connections or 0))
        target = self.inputs + every % len(nodes)
        feeds_output = (every < self.outputs) & bool(codes)
        hidden = self.inputs + self.outputs + every % max(len(codes), 1)
        source = np.where(feeds_output, hidden, every % self.inputs)
        kinds = np.array([0] * self.outputs + codes)
        graph = Graph(self.inputs, self.outputs, 0.0 * nodes, kinds, source, target, 0.0 * every)
        return graph.genome(self.genes)

    def architecture(self) -> dict[str, Any]:
        centre, scale = (part.tolist() for part in self.scaling())
        return {"graph": {"activations": list(NAMES), "input_centre": centre, "input_scale": scale}}

    def start(self, genome: Tensor) -> Tensor:
        return genome.new_zeros(self.inputs + self.outputs + self.max_nodes)

    def act(
        self, genome: Tensor, observation: Observation, memory: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self._step(partial(take, genome), self.signal(observation), memory, ())

    def act_in_turn(
        self, genomes: Tensor, observations: Observation, memories: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For a kernel's agents. `each` would copy a whole memory in and out for every one."""
        signals = torch.vmap(self.signal)(observations)

        def next_agent(progress: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
            agent, actions, values = progress
            gene = partial(take, genomes, agent) if genomes.dim() == 2 else partial(take, genomes)
            action, values = self._step(gene, take(signals, agent), values, (agent,))
            return agent + 1, put(actions, agent, action), values

        count = len(signals)
        start = torch.tensor(0, dtype=torch.int32), torch.zeros(count, self.outputs), memories
        return loop(lambda progress: progress[0] < count, next_agent, start, count)[1:]

    def graph(self, genome: Tensor) -> Graph:
        """Its nodes and connections, with weights for raw inputs."""
        centre, scale = (part.numpy() for part in self.scaling())
        return Graph.read(genome, self.inputs, self.outputs).reading(scale, -centre * scale)

    def genome(self, network: Graph | GraphModule) -> Tensor:
        """The inverse of `graph` and of `module`. Raises a `ValueError` for one that cannot fit."""
        graph = network.graph() if isinstance(network, GraphModule) else network
        self.require_fit(graph)
        centre, scale = (part.numpy() for part in self.scaling())
        return graph.reading(1 / scale, centre).genome(self.genes)

    def require_fit(self, graph: Graph) -> None:
        codes = sorted(set(graph.activation[graph.outputs :].tolist()))
        if not set(codes) <= set(range(len(NAMES))):
            raise ValueError("it has an activation that this version does not know")
        needs, names = [], [NAMES[code] for code in codes]
        if not set(names) <= set(self.activations):
            needs.append(f"policy.activation={names[0] if len(names) == 1 else _listed(names)}")
        if graph.delayed.any() and not self.recurrent:
            needs.append("policy.recurrent=true")
        for cap, size in zip(self.CAPS, (graph.hidden, len(graph.weight)), strict=True):
            if size > getattr(self, cap):
                needs.append(f"policy.{cap}={2 * size}")  # with room to grow
        if needs:
            raise ValueError(f"it needs other settings, such as {' '.join(needs)}")

    def module(self, genome: Tensor) -> GraphModule:
        kind = RecurrentGraphModule if self.recurrent else GraphModule
        return kind(self.graph(genome), self.output_activation)

    def pictures(self, genome: Tensor) -> dict[str, Scene]:
        return {"neat/champion": draw(Graph.read(genome, self.inputs, self.outputs), self.world)}

    def _step(
        self, gene: Lookup, signal: Tensor, values: Tensor, row: tuple[Tensor, ...]
    ) -> tuple[Tensor, Tensor]:
        """The outputs, and the values with this `row` of them worked out anew."""
        inputs, outputs, device = self.inputs, self.outputs, signal.device
        values = put(values, (*row, torch.arange(inputs, device=device)), signal)

        def total(values: Tensor, node: Tensor) -> Tensor:
            return _weighted_sum(gene, partial(take, values, *row), node, self.genes)

        def next_node(progress: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            node, values = progress
            value = self._activated(gene(HEADER + NODE * node + 3), total(values, node))
            return node + 1, put(values, (*row, inputs + node), value)

        first = torch.tensor(outputs, dtype=torch.int32, device=device)
        end = first + gene(0 * first).clamp(0, self.max_nodes).int()
        _, values = loop(lambda now: now[0] < end, next_node, (first, values), NEVER_UNROLLED)

        nodes = torch.arange(outputs, dtype=torch.int32, device=device)
        action = ACTIVATIONS[self.output_activation](each(partial(total, values), nodes))
        return action, put(values, (*row, inputs + nodes), action)

    def _activated(self, kind: Tensor, total: Tensor) -> Tensor:
        first, *others = self.activations
        value = FUNCTIONS[first](total)
        for name in others:
            value = torch.where(kind.round() == NAMES.index(name), FUNCTIONS[name](total), value)
        return value


def _listed(names: list[str]) -> str:
    return f'"[{",".join(names)}]"'


def _weighted_sum(gene: Lookup, value: Lookup, node: Tensor, genes: int) -> Tensor:
    """Of an output or a hidden node, counted from the first output."""
    first, end, bias = (gene(HEADER + NODE * node + field) for field in range(3))
    first, end = (place.clamp(0, genes).int() for place in (first, end))

    def term(place: Tensor) -> Tensor:
        return gene(place + 1) * value(gene(place).int())

    if (span := batch_maximum(end - first)) is not None:  # eager torch pays by the op
        places = first + torch.arange(0, max(span, 1), CONNECTION, device=node.device)
        # Unlike a sum, this gives the same bits however many zeros the batch adds.
        return bias + torch.where(places < end, term(places), 0).cumsum(0)[-1]
    return loop(
        lambda progress: progress[0] < end,
        lambda progress: (progress[0] + CONNECTION, progress[1] + term(progress[0])),
        (first, bias),
        NEVER_UNROLLED,
    )[1]
