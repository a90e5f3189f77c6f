"""One episode of a policy in a world: the logic that both engines run."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch import World, random
from envs_torch.roles import roles_of
from neuroevo.engines.agents import Agents
from neuroevo.engines.seating import Seating
from neuroevo.errors import UserError
from neuroevo.plain import playable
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
    """A team is the genes that play one episode: a genome, a genome per agent, or a seating's."""

    world: World
    policy: Policy
    player: Agents | Seating = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Whoever plays, draws or checks a game gets tensors from it, however it is written."""
        world, policy = self.world, self.policy
        seated = isinstance(policy, Seating)
        if not seated and (roles := roles_of(world)):
            raise UserError(f"This world needs a policy for each role: {', '.join(roles)}.")
        player = policy if seated else Agents(policy, world.agents, world.genome_per_agent)
        object.__setattr__(self, "world", playable(world))
        object.__setattr__(self, "player", player)

    @property
    def team_shape(self) -> tuple[int, ...]:
        if isinstance(self.player, Agents) and self.player.count and self.player.genome_each:
            return self.player.count, self.policy.genes
        return (self.policy.genes,)

    def begin(self, teams: Tensor, states: Any, keys: Tensor) -> Progress:
        """Every team at the start of every episode, as `[teams, episodes, ...]` views."""
        with teams.device:
            memory = self.player.start(teams[0])
            if tree_leaves(memory):
                memory = torch.vmap(self.player.start)(teams)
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
        action, memory = self.player.act(team, observation, progress.memory, policy_key)
        state = self.world.step(progress.state, action, world_key)
        return Progress(state, memory, progress.key, progress.steps + 1)

    def score(self, progress: Progress) -> Scores:
        metrics, fitness = self.world.metrics(progress.state), self.world.fitness(progress.state)
        if isinstance(self.player, Seating):
            fitness = self.player.fitness(fitness, progress.memory)
        return Scores(
            fitness.float(),
            {name: value.float() for name, value in metrics.items()},
            progress.steps,
        )


class Runner(Protocol):
    """Plays a game for `[teams, ...]` genes from `[teams, episodes, ...]` progress."""

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        """The progress after at most `steps` more steps."""

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        """The scores at the episodes' ends."""
