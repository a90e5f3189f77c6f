"""Different policies in one game."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch import World, random, take
from envs_torch.roles import has_sides, roles_of, seen_by
from neuroevo.blame import AuthorError, blaming
from neuroevo.engines.agents import Agents
from neuroevo.policies import Policy


class Memories(NamedTuple):
    side: Tensor  # the agent that the first policy plays; 0 where there are roles
    players: tuple[Any, ...]


@dataclass(frozen=True)
class Seating(Policy):
    """A policy for a whole episode, whose genome is its players' genomes end to end.

    With roles, there is a policy for each, in their order. Where each agent has a genome, there are
    two: the first plays one agent, and the second all the others. Which agent is a last gene, so
    that one kernel plays every side. A game's fitness has one number for each policy.
    """

    world: World
    policies: tuple[Policy, ...]
    roles: tuple[str, ...] = field(init=False, repr=False, compare=False)
    players: tuple[Agents, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        world, roles = self.world, roles_of(self.world)
        seats: Sequence[str | None] = list(roles) or [None, None]
        if not has_sides(world) or len(self.policies) != len(seats):
            raise ValueError(f"{type(world).__name__} does not seat {len(self.policies)} policies")
        policies = tuple(
            policy.in_world(seen_by(world, seat))
            for policy, seat in zip(self.policies, seats, strict=True)
        )
        counts = [role.agents for role in roles.values()] or [None, (world.agents or 1) - 1]
        object.__setattr__(self, "policies", policies)
        object.__setattr__(self, "roles", tuple(roles))
        object.__setattr__(self, "players", tuple(map(Agents, policies, counts)))

    @property
    def genes(self) -> int:
        return sum(policy.genes for policy in self.policies) + (not self.roles)

    @property
    def agent_count(self) -> int:
        return self._firsts[-1]

    def seat_of(self, agent: int, side: int = 0) -> tuple[int, int | None]:
        """Which player has this agent, and in which row. Agents count on from role to role."""
        place = (agent - (0 if self.roles else side)) % self.agent_count
        seat = bisect_right(self._firsts, place) - 1
        return seat, place - self._firsts[seat] if self.players[seat].count else None

    def in_world(self, world: World) -> Self:
        return self if world is self.world else replace(self, world=world)

    def first_genome(self) -> Tensor:
        return self.join([policy.first_genome() for policy in self.policies])

    def join(self, genomes: Sequence[Tensor], side: int | Tensor = 0) -> Tensor:
        """`[..., genes]` from each policy's `[..., its genes]`, whose leading axes broadcast."""
        parts = [genome.as_subclass(Tensor).float() for genome in genomes]
        device = max(parts, key=Tensor.numel).device
        if not self.roles:
            parts.append(torch.as_tensor(side).float()[..., None])
        rows = np.broadcast_shapes(*(part.shape[:-1] for part in parts))  # torch's imports SymPy
        return torch.cat([part.to(device).expand(*rows, part.shape[-1]) for part in parts], -1)

    def split(self, genes: Tensor) -> list[Tensor]:
        """Each policy's genome, as a view."""
        genomes, start = [], 0
        for policy in self.policies:
            genomes.append(genes[..., start : start + policy.genes])
            start += policy.genes
        return genomes

    def start(self, genome: Tensor) -> Memories:
        side = genome.new_zeros(()) if self.roles else genome[-1].round()
        memories = (
            one.start(own) for one, own in zip(self.players, self.split(genome), strict=True)
        )
        return Memories(side.int() % (self.world.agents or 1), tuple(memories))

    def act(self, genome: Tensor, observation: Any, memory: Any, key: Tensor) -> tuple[Any, Any]:
        given = zip(self.players, self.split(genome), memory.players, strict=True)
        views = self.views(observation, memory, key)
        results = [
            player.act_with_keys(own, seen, remembered, keys)
            for (player, own, remembered), (seen, keys) in zip(given, views, strict=True)
        ]
        actions, after = zip(*results, strict=True)
        return self._whole_action(actions, memory.side), Memories(memory.side, after)

    def views(self, observation: Any, memory: Memories, key: Tensor) -> list[tuple[Any, Tensor]]:
        """Each player's part of an observation, with its agents' keys."""
        if self.roles:
            numbers = [
                torch.arange(first, first + player.count) if player.count else first
                for first, player in zip(self._firsts, self.players, strict=False)
            ]
            return [
                (observation[role], random.fold(key, own))
                for role, own in zip(self.roles, numbers, strict=True)
            ]
        order = self._agents_from(memory.side)
        rotated = tree_map(lambda rows: take(rows, order), observation), random.fold(key, order)
        return [tree_map(itemgetter(rows), rotated) for rows in (0, slice(1, None))]

    def fitness(self, given: Any, memory: Memories) -> Tensor:
        """Each player's, from the world's: the mean over the agents that it plays."""
        if self.roles:
            return torch.stack([given[role].float().mean() for role in self.roles])
        rotated = take(given.float(), self._agents_from(memory.side))
        return torch.stack([rotated[0], rotated[1:].mean()])

    @property
    def _firsts(self) -> list[int]:
        return [0, *accumulate(player.count or 1 for player in self.players)]

    def _whole_action(self, actions: Sequence[Any], side: Tensor) -> Any:
        if self.roles:
            return dict(zip(self.roles, actions, strict=True))
        first, rest = (tree_leaves(action) for action in actions)
        shapes = [list(one.shape) for one in first], [list(rows.shape[1:]) for rows in rest]
        if shapes[0] != shapes[1]:
            ours, theirs = (type(policy).__name__ for policy in self.policies)
            given = [" and ".join(map(str, own)) for own in shapes]
            raise AuthorError(
                f"{ours} gives an action of shape {given[0]}, and {theirs} one of {given[1]}. "
                f"This world's outputs are {', '.join(self.world.outputs)}."
            )
        back = self._agents_from((self.world.agents or 1) - side)
        return tree_map(lambda one, rest: take(torch.cat([one[None], rest]), back), *actions)

    def _agents_from(self, first: Tensor) -> Tensor:
        count = self.world.agents or 1
        return (first + torch.arange(count, dtype=torch.int32, device=first.device)) % count


def for_every_role(world: World, build: Callable[[World], Policy]) -> Policy:
    """A policy that plays the world, whether or not it has roles."""
    with blaming("roles"):
        views = [seen_by(world, role) for role in roles_of(world)]
    return Seating(world, tuple(map(build, views))) if views else build(world)


def policies_of(policy: Policy) -> tuple[Policy, ...]:
    return policy.policies if isinstance(policy, Seating) else (policy,)
