"""Sample episodes of the world under test."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World, random
from envs_torch.roles import roles_of
from neuroevo.blame import blaming
from neuroevo.engines import Progress, Scores
from neuroevo.engines.agreement import GENOME_SPREADS, HORIZON, sample_teams
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.errors import UserError
from neuroevo.plain import playable, same
from neuroevo.policies import Policy
from neuroevo.text import plural

T = TypeVar("T")

EPISODES = len(GENOME_SPREADS)


@dataclass(frozen=True, eq=False)
class Probe:
    """One variant of a world. `steps` bounds the slow, eager steps of each check."""

    policy: Policy
    world: World
    hardware: Hardware
    steps: int
    genome: Tensor | None = None  # plays the first episode, in place of a random one
    engines: Engines = field(default_factory=Engines)

    def __post_init__(self) -> None:
        object.__setattr__(self, "world", playable(self.world))

    @property
    def game(self) -> Game:
        return Game(self.world, self.policy)

    @property
    def keys(self) -> Tensor:
        return random.fold(random.seed_key(0), torch.arange(EPISODES))

    @cached_property
    def teams(self) -> Tensor:
        return sample_teams(self.game, self.genome)

    def team(self, episode: int) -> Tensor:
        return self.teams[episode]

    def reset(self, keys: Tensor) -> Any:
        with blaming("reset"):
            return self.world.reset(keys, 1)

    def begin(self, keys: Tensor) -> tuple[Tensor, Progress]:
        """Every team, and its progress at the start of an episode for each key."""
        reset_keys, play_keys = random.split(keys, 2)
        with blaming("the policy's start"):
            return self.teams, self.game.begin(self.teams, self.reset(reset_keys), play_keys)

    def start(self, episode: int = 0) -> Progress:
        return copy(tree_map(lambda leaf: leaf[episode, episode], self.begin(self.keys)[1]))

    def step(self, episode: int, moment: Progress) -> Progress:
        """One eager step, which leaves `moment` as it is even in a world that writes to it."""
        declared = plural(len(self.world.outputs), "declared output")
        if roles := roles_of(self.world):
            shapes = {
                name: [*filter(None, [role.agents]), len(role.outputs)]
                for name, role in roles.items()
            }
            declared = f"a dict of actions of the shapes {shapes}"
        with blaming(f"step, with {declared},"):
            return self.game.step(self.team(episode), copy(moment))

    def calls(self, episode: int, moment: Progress) -> Iterator[tuple[str, Callable, Progress]]:
        """Each function that an engine runs, as a function of its own copy of `moment`."""
        for name in ("observe", "done", "fitness", "metrics"):
            yield name, lambda now, name=name: getattr(self.world, name)(now.state), copy(moment)
        team = self.team(episode)
        yield "step", lambda now: self.game.step(team.to(now.key.device), now), copy(moment)

    @cached_property
    def openings(self) -> list[list[Progress]]:
        """The first moments of each episode, in eager torch."""
        episodes = [[self.start(episode)] for episode in range(EPISODES)]
        for episode, moments in enumerate(episodes):
            while len(moments) <= max(1, self.steps // EPISODES) and self.running(moments[-1]):
                moments.append(self.step(episode, moments[-1]))
        return episodes

    @cached_property
    def fused(self) -> FusedRunner | UserError | None:
        """The kernel, or why there is none, or None if it is not wanted."""
        if self.hardware.engine == "batched":
            return None
        home = self.policy.world
        try:
            engine = self.engines.get(home, self.policy, self.hardware)
        except UserError as error:
            return error
        runner = engine.runners[[same(self.world, one) for one in home.variants].index(True)]
        return runner if isinstance(runner, FusedRunner) else None

    @cached_property
    def episodes(self) -> list[list[Progress]]:
        """Moments from all over each episode if the world fuses, or else its opening."""
        if not isinstance(self.fused, FusedRunner):
            return self.openings
        return [self.sample(episode, self.start(episode)) for episode in range(EPISODES)]

    def sample(self, episode: int, start: Progress) -> list[Progress]:
        """The moments before and after evenly spaced fused steps, the first and last included."""
        length = int(self.advance(episode, start, HORIZON).steps)
        sampled = spread(range(length), max(2, self.steps // EPISODES))
        moments = [start]
        for step in sorted({*sampled, *(step + 1 for step in sampled)} - {0}):
            moments.append(self.advance(episode, moments[-1], step - int(moments[-1].steps)))
        return moments

    def advance(self, episode: int, moment: Progress, steps: int) -> Progress:
        """The moment after at most this many fused steps."""
        return self._run_fused(episode, moment, lambda runner, *job: runner.advance(*job, steps))

    def finish(self, episode: int, moment: Progress) -> Scores:
        """The fused engine's scores at the episode's end, or as far as it is followed."""
        limit = torch.full((1, 1), HORIZON, dtype=torch.int32)
        return self._run_fused(
            episode, moment, lambda runner, *job: runner.play(*job, limit.to(runner.device))[0]
        )

    def _run_fused(self, episode: int, moment: Progress, run: Callable[..., T]) -> T:
        runner = self.fused
        assert isinstance(runner, FusedRunner)
        team = self.team(episode)[None].to(runner.device)
        grid = tree_map(lambda leaf: leaf[None, None].to(runner.device), moment)
        return tree_map(lambda leaf: leaf[0, 0].cpu(), run(runner, team, grid))

    def running(self, moment: Progress) -> bool:
        with blaming("done"):
            return bool(self.game.running(copy(moment)))


def copy(tree: T) -> T:
    return tree_map(torch.clone, tree)


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` items, evenly spaced from the first to the last."""
    if len(items) <= count:
        return items
    return [items[place * (len(items) - 1) // (count - 1)] for place in range(count)]
