"""Plays populations in a world, on one engine and device."""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple, Self, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World, random
from neuroevo.blame import AuthorError, blaming
from neuroevo.compiler.errors import TargetError
from neuroevo.engines.agreement import sample_teams, verify_once
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.external import ExternalWorld
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game, Runner, Scores
from neuroevo.engines.transfer import Uploader
from neuroevo.policies import Policy

Tree = TypeVar("Tree")
EngineName = Literal["auto", "fused", "batched"]


class Episodes(NamedTuple):
    """Episodes at their start: for each of the world's variants, its first states and keys.

    Several sets of as many episodes, for jobs with different seeds, have one more leading axis.
    """

    starts: list[tuple[Any, Tensor]]


class Engine:
    """Building one does all the compiling. `hardware.Engines` chooses which, and sets `reason`."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        engine: str = "fused",
        device: str | torch.device = "cpu",
        compile: bool = False,
    ) -> None:
        self.world = world
        self.policy = policy
        self.device = torch.device(device)
        self.games = [Game(variant, policy) for variant in world.variants]
        self.team = math.prod(self.games[0].team_shape[:-1])  # genomes in an episode
        self.name = "batched" if isinstance(world, ExternalWorld) else engine
        self.reason = "the world and the policy fuse" if self.name == "fused" else "as asked"
        self._starts, self._sets = Uploader(self.device), Uploader(self.device)
        self.runners: list[Runner] = []
        for turn, game in enumerate(self.games):
            first = self.games.index(game)  # a variant may take several turns
            self.runners.append(
                self.runners[first] if first < turn else self._runner(game, compile)
            )

    def in_generation(self, generation: int, episodes: int) -> Self:
        """With fewer episodes than variants, a generation goes on where the last one stopped."""
        if episodes >= len(self.games):
            return self
        first, turned = (generation - 1) * episodes % len(self.games), copy(self)
        turned.games = self.games[first:] + self.games[:first]
        turned.runners = self.runners[first:] + self.runners[:first]
        return turned

    def reset(self, keys: Tensor, generation: int = 1) -> Episodes:
        """One episode per key, to be played any number of times. Rows of keys make sets."""
        starts = []
        for turn, game in enumerate(self.games[: keys.shape[-1]]):
            reset_keys, play_keys = random.split(keys[..., turn :: len(self.games)], 2)
            with blaming("reset"):
                starts.append((_first_states(game.world, reset_keys, generation), play_keys))
        return Episodes(self._starts.send(starts, keys.dim()))

    def play(self, genomes: Tensor, episodes: Episodes, sets: Tensor | None = None) -> Scores:
        """`[genomes, episodes]` scores for `[genomes, genes]` genomes.

        Where each agent has a genome, consecutive genomes play together. They share their team's
        metrics and steps, so each counts its own moves. `sets` may say which set of episodes each
        genome plays. A seating's fitness has a last axis of its policies.
        """
        teams, parts = self._teams(genomes), []
        for game, runner, start in zip(self.games, self.runners, episodes.starts, strict=False):
            if sets is None:
                parts.append(runner.finish(teams, game.begin(teams, *start)))
                continue
            rows = self._sets.send(sets[:: self.team])
            progress = game.begin(teams, *tree_map(lambda leaf: leaf[0], start))
            if isinstance(runner, FusedRunner):  # whose kernel picks the rows itself
                progress = progress._replace(state=start[0], key=start[1])
                parts.append(runner.finish(teams, progress, rows))
            else:
                state, key = tree_map(partial(_picked, rows=rows), start)
                parts.append(runner.finish(teams, progress._replace(state=state, key=key)))
        scores = parts[0] if len(parts) == 1 else tree_map(_interleave, *parts)
        if teams.dim() == 2:
            return scores
        shared = tree_map(lambda leaf: leaf.repeat_interleave(teams.shape[1], 0), scores[1:])
        return Scores(scores.fitness.transpose(1, 2).flatten(0, 1), *shared)

    def _runner(self, game: Game, compile: bool) -> Runner:
        if isinstance(self.world, ExternalWorld):
            return self.world.runner(game)
        if self.name == "fused":
            verify_once(runner := FusedRunner(game, self.device))
            return runner
        if self.device.type != "cpu":
            _try_a_step(game, self.device)
        return BatchedRunner(game, compile)

    def _teams(self, genomes: Tensor) -> Tensor:
        *agents, genes = self.games[0].team_shape
        if genomes.dim() != 2 or genomes.shape[1] != genes:
            raise ValueError(f"expected [genomes, {genes}] genes, not {list(genomes.shape)}")
        if agents and len(genomes) % agents[0]:
            raise ValueError(f"{len(genomes)} genomes do not make teams of {agents[0]} agents")
        genomes = genomes.detach().as_subclass(Tensor).to(self.device, torch.float32)
        return genomes.unflatten(0, (-1, *agents))


def stacked(sets: Sequence[Tree]) -> Tree:
    """Sets of episodes on a new leading axis. A table that a set's episodes share stays shared."""

    def stack(*leaves: Tensor) -> Tensor:
        if any(leaf.stride(0) for leaf in leaves):
            return torch.stack(leaves)
        return torch.stack([leaf[:1] for leaf in leaves]).expand(-1, *leaves[0].shape)

    return tree_map(stack, *sets)


def _picked(sets: Tensor, rows: Tensor) -> Tensor:
    """A table that a set's episodes share stays shared."""
    if sets.stride(1):
        return sets[rows]
    return sets[rows, :1].expand(-1, *sets.shape[1:])


def _first_states(world: World, keys: Tensor, generation: int) -> Any:
    if keys.dim() == 1:
        return world.reset(keys, generation)
    if not getattr(getattr(world, "written", world).reset, "batch_invariant", False):
        return stacked([world.reset(row, generation) for row in keys])
    states = world.reset(keys.flatten(), generation)
    return tree_map(methodcaller("unflatten", 0, keys.shape), states)


def _try_a_step(game: Game, device: torch.device) -> None:
    """A world may hold tensors that stay on the CPU."""
    teams, keys = sample_teams(game), random.seed_key(0)[None]
    with blaming("reset"):
        given = tree_map(lambda leaf: leaf.to(device), (teams, game.world.reset(keys, 1), keys))
    try:
        BatchedRunner(game).advance(given[0], game.begin(*given), 1)
    except AuthorError as error:
        raise TargetError(" ".join(str(error).split())) from error


def _interleave(*parts: Tensor) -> Tensor:
    """Puts the variants' episodes back in the order of their keys."""
    teams, _, *rest = parts[0].shape
    whole = parts[0].new_empty(teams, sum(part.shape[1] for part in parts), *rest)
    for turn, part in enumerate(parts):
        whole[:, turn :: len(parts)] = part
    return whole
