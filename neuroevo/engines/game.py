"""One episode of a policy in a world: the logic that both engines run."""

from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch import World, random
from envs_torch.control import vmap_or_each
from neuroevo.plain import for_engine, playable, playable_policy
from neuroevo.policies import Policy


class Progress(NamedTuple):
    """All that an episode needs in order to go on."""

    state: Any
    memory: Any
    key: Tensor
    steps: Tensor


class Scores(NamedTuple):
    fitness: Tensor
    metrics: dict[str, Tensor]
    steps: Tensor


@dataclass(frozen=True)
class Game:
    """A team is the genes that play one episode: a genome, or a genome per agent."""

    world: World
    policy: Policy
    _player: Policy = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Whoever plays, draws or checks a game gets tensors from it, however it is written."""
        object.__setattr__(self, "world", playable(self.world))
        object.__setattr__(self, "_player", playable_policy(self.policy))

    @property
    def team_shape(self) -> tuple[int, ...]:
        if self.world.agents and self.world.genome_per_agent:
            return self.world.agents, self.policy.genes
        return (self.policy.genes,)

    def begin(self, teams: Tensor, states: Any, keys: Tensor) -> Progress:
        """Every team at the start of every episode, as `[teams, episodes, ...]` views."""
        with teams.device:
            memory = self._first_memory(teams[0])
            if tree_leaves(memory):
                memory = torch.vmap(self._first_memory)(teams)
        grid = len(teams), len(keys)
        return Progress(
            state=tree_map(lambda leaf: leaf.expand(grid[0], *leaf.shape), states),
            memory=tree_map(lambda leaf: leaf[:, None].expand(*grid, *leaf.shape[1:]), memory),
            key=keys.expand(grid),
            steps=torch.zeros((), dtype=torch.int32, device=teams.device).expand(grid),
        )

    def running(self, progress: Progress) -> Tensor:
        limit = min(self.world.max_steps, 2**31 - 1)  # as far as `steps` can count
        return ~self.world.done(progress.state) & (progress.steps < limit)

    def step(self, team: Tensor, progress: Progress) -> Progress:
        world_key = random.fold(progress.key, 2 * progress.steps)
        policy_key = random.fold(progress.key, 2 * progress.steps + 1)
        observation = self.world.observe(progress.state)
        act = self._act_as_agents if self.world.agents else self._player.act
        action, memory = act(team, observation, progress.memory, policy_key)
        state = self.world.step(progress.state, action, world_key)
        return Progress(state, memory, progress.key, progress.steps + 1)

    def score(self, progress: Progress) -> Scores:
        metrics = self.world.metrics(progress.state)
        return Scores(
            self.world.fitness(progress.state).float(),
            {name: value.float() for name, value in metrics.items()},
            progress.steps,
        )

    def _act_as_agents(self, team: Tensor, observation: Any, memory: Any, key: Tensor) -> Any:
        keys = random.fold(key, torch.arange(self.world.agents or 1))
        if self._player is not self.policy and not for_engine(keys.device):  # as plain Python
            given = team.expand(len(keys), -1), observation, memory, keys
            rows = [self._player.act(*tree_map(itemgetter(n), given)) for n in range(len(keys))]
            return tree_map(lambda *parts: torch.stack(parts), *rows)
        if self.world.genome_per_agent:
            return vmap_or_each(self._player.act, team, observation, memory, keys)
        return vmap_or_each(partial(self._player.act, team), observation, memory, keys)

    def _first_memory(self, team: Tensor) -> Any:
        if not self.world.agents:
            return self._player.start(team)
        genomes = team.expand(self.world.agents, -1)
        memory = self._player.start(genomes[0])
        return torch.vmap(self._player.start)(genomes) if tree_leaves(memory) else memory


class Runner(Protocol):
    """Plays a game for `[teams, ...]` genes from `[teams, episodes, ...]` progress."""

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        """The progress after at most `steps` more steps."""

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        """The scores at the episodes' ends."""
