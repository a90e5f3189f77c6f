"""What a policy sees, works out and decides at one moment."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten_with_path, tree_map

from envs_torch import Observation, World
from neuroevo.engines.game import Game, Progress
from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.policies.neat.drawing import node_names, positions, strongest

MAX_MEMORY_UNITS = 512


class Group(NamedTuple):
    section: Literal["inputs", "hidden", "outputs", "figures"]
    title: str
    names: Sequence[str]  # none, for numbered units
    values: Tensor
    graph: dict[str, Any] | None = None  # if the values are a graph's nodes

    def layout(self) -> dict[str, Any]:
        size = self.values.numel()
        layout = {"section": self.section, "title": self.title, "names": self.names, "size": size}
        return layout | ({"graph": self.graph} if self.graph else {})

    def numbers(self) -> list[float | str]:
        """JSON has no number for NaN or infinity, so those go as JavaScript's words for them."""
        digits = 7 if self.section == "figures" else 3
        values = self.values.flatten().tolist()
        return [float(f"{x:.{digits}g}") if math.isfinite(x) else json.dumps(x) for x in values]


class ActivationReader:
    """Repeats a policy's step in eager torch. The episode itself comes from the engine."""

    def __init__(self, game: Game, genome: Tensor, off: Collection[str]) -> None:
        self._game, self._team, self._off = game, genome.expand(game.team_shape), off
        policy = game.policy
        self._graph = _graph_group(policy, genome) if isinstance(policy, GraphNetwork) else None
        self._network = policy.module(genome) if hasattr(policy, "module") else None

    def read(self, moment: Progress, agent: int) -> Iterator[Group]:
        world = self._game.world
        observation = world.observe(moment.state)
        seen = observation | {group: torch.zeros_like(observation[group]) for group in self._off}
        frozen: Any = _Frozen(world, seen)
        action, memory, *_ = Game(frozen, self._game.policy).step(self._team, moment)
        if world.agents:
            own = tree_map(lambda leaf: leaf[agent], (observation, seen, action, memory))
            observation, seen, action, memory = own
        for group, names in world.inputs.items():
            yield Group("inputs", group, names, observation[group])
        if self._graph:
            yield self._graph._replace(values=memory[: len(self._graph.names)])
        elif isinstance(self._network, nn.Sequential):
            inputs = torch.cat([seen[group] for group in world.inputs])
            yield from _hidden_layers(self._network, inputs[None])
        elif self._network is not None:
            units = _leaves("hidden", "memory", memory)
            yield from (group for group in units if group.values.numel() <= MAX_MEMORY_UNITS)
        yield from _outputs(action, world.outputs)


def figures(game: Game, moment: Progress) -> Group:
    """The score and the metrics as if the episode ended here."""
    scores = game.score(moment)
    values = torch.stack([scores.fitness.mean(), *scores.metrics.values()])
    return Group("figures", "", ["fitness", *scores.metrics], values)


def with_running_values(group: Group, so_far: Mapping[str, float]) -> Group:
    if not so_far:
        return group
    named = zip(group.names, group.values.tolist(), strict=True)
    return group._replace(values=torch.tensor([float(so_far.get(*pair)) for pair in named]))


def read_at_once(read: Callable[[Progress], list[Group]], moments: Progress) -> list[list[Group]]:
    """For each of the stacked moments, at little more than the cost of one."""
    groups: list[Group] = []

    def values(moment: Progress) -> list[Tensor]:
        groups.extend(read(moment))
        return [group.values for group in groups]

    columns = [column.unbind() for column in torch.vmap(values)(moments)]
    return [
        [group._replace(values=own) for group, own in zip(groups, row, strict=True)]
        for row in zip(*columns, strict=True)
    ]


class _Frozen:
    """A world whose next state is the action that it was given."""

    def __init__(self, world: World, observation: Observation) -> None:
        self.agents, self.genome_per_agent = world.agents, world.genome_per_agent
        self._observation = observation

    def observe(self, state: Any) -> Observation:
        return self._observation

    def step(self, state: Any, action: Any, key: Tensor) -> Any:
        return action


def _graph_group(policy: GraphNetwork, genome: Tensor) -> Group:
    """With no values yet. Its weights are for the scaled inputs, as the memory holds them."""
    graph = Graph.read(genome, policy.inputs, policy.outputs)
    shown = strongest(graph)
    columns = graph.source, graph.target, graph.weight.round(3).astype(float), graph.delayed
    layout = {
        "inputs": graph.inputs,
        "outputs": graph.outputs,
        "positions": positions(graph).round(3).tolist(),
        "connections": list(zip(*(column[shown].tolist() for column in columns), strict=True)),
    }
    title = f"hidden nodes: {graph.hidden}, connections: {len(graph.weight)}"
    return Group("hidden", title, node_names(graph, policy.world), genome[:0], layout)


def _hidden_layers(network: nn.Sequential, signal: Tensor) -> Iterator[Group]:
    depth = 0
    for layer in network:
        if isinstance(layer, nn.Linear):
            if depth:
                yield Group("hidden", f"layer {depth}", (), signal)
            depth += 1
        with torch.no_grad():
            signal = layer(signal)


def _outputs(action: Any, names: Sequence[str]) -> Iterator[Group]:
    for group in _leaves("outputs", "", action):
        values = group.values
        if not values.dim() and not values.is_floating_point():  # an index into the outputs
            yield Group("outputs", "", names, (torch.arange(len(names)) == values).float())
        elif values is action and values.shape == (len(names),):
            yield group._replace(names=names)
        else:
            yield group


def _leaves(section: Any, title: str, tree: Any) -> Iterator[Group]:
    for path, leaf in tree_flatten_with_path(tree)[0]:
        name = " ".join(str(part).strip(".[]'") for part in path)
        yield Group(section, name or title, (), leaf)
