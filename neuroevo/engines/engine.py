"""Plays populations in a world, on the engine that suits it."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World, random
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused.errors import FusionError
from neuroevo.engines.fused.runner import FusedRunner
from neuroevo.engines.game import Game, Runner, Scores
from neuroevo.engines.hosted import HostedWorld
from neuroevo.policies import Policy

Tree = TypeVar("Tree")
EngineName = Literal["auto", "fused", "batched"]
MAX_FUSED_GENES = {"cpu": 10_000_000, "cuda": 500_000}


class Episodes(NamedTuple):
    """Episodes at their start: for each of the world's variants, its first states and keys.

    Several sets of as many episodes, for jobs with different seeds, have one more leading axis.
    """

    starts: list[tuple[Any, Tensor]]


class Engine:
    """Building one does all the compiling. `name` and `reason` say what `auto` chose."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        engine: EngineName = "auto",
        device: str | torch.device = "cpu",
        compile: bool = False,
    ) -> None:
        self.world = world
        self.policy = policy
        self.device = torch.device(device)
        self.team = (world.agents or 1) if world.genome_per_agent else 1  # genomes in an episode
        self.games = [Game(variant, policy) for variant in world.variants]
        self.name, self.reason = _choose(engine, policy, compile, self.device)
        self.runners: list[Runner]
        if self.name == "fused":
            try:
                self.runners = self._fused_runners()
            except FusionError as error:
                if engine == "fused":
                    raise
                self.name, self.reason = "batched", " ".join(str(error).split())
        if isinstance(world, HostedWorld):
            self.runners = [world.runner(game) for game in self.games]
        elif self.name == "batched":
            self.runners = [BatchedRunner(game, compile) for game in self.games]

    def reset(self, keys: Tensor, generation: int = 1) -> Episodes:
        """One episode per key, to be played any number of times. Rows of keys make sets."""
        starts = []
        for turn, game in enumerate(self.games[: keys.shape[-1]]):
            reset_keys, play_keys = random.split(keys[..., turn :: len(self.games)], 2)
            starts.append((_first_states(game.world, reset_keys, generation), play_keys))
        if self.device.type != "cpu":
            starts = tree_map(lambda leaf: leaf.to(self.device), starts)
        return Episodes(starts)

    def play(self, genomes: Tensor, episodes: Episodes, sets: Tensor | None = None) -> Scores:
        """`[genomes, episodes]` scores for `[genomes, genes]` genomes.

        Where each agent has a genome, consecutive genomes play together. They share their team's
        metrics and steps, so each counts its own moves. On the fused engine, `sets` may say which
        set of episodes each genome plays.
        """
        teams, parts = self._teams(genomes), []
        for game, runner, start in zip(self.games, self.runners, episodes.starts, strict=False):
            if sets is None:
                parts.append(runner.finish(teams, game.begin(teams, *start)))
            else:
                assert isinstance(runner, FusedRunner)
                progress = game.begin(teams, *tree_map(lambda leaf: leaf[0], start))
                progress = progress._replace(state=start[0], key=start[1])
                parts.append(runner.finish(teams, progress, sets[:: self.team].to(self.device)))
        scores = parts[0] if len(parts) == 1 else tree_map(_interleave, *parts)
        if teams.dim() == 2:
            return scores
        shared = tree_map(lambda leaf: leaf.repeat_interleave(teams.shape[1], 0), scores[1:])
        return Scores(scores.fitness.transpose(1, 2).flatten(0, 1), *shared)

    def _fused_runners(self) -> list[Runner]:
        runners: list[Runner] = []
        for game in self.games:
            first = self.games.index(game)  # a variant may take several turns
            known = first < len(runners)
            runners.append(runners[first] if known else FusedRunner(game, self.device).verified())
        return runners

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


def _first_states(world: World, keys: Tensor, generation: int) -> Any:
    if keys.dim() == 1:
        return world.reset(keys, generation)
    if not getattr(world.reset, "batch_invariant", False):
        return stacked([world.reset(row, generation) for row in keys])
    states = world.reset(keys.flatten(), generation)
    return tree_map(methodcaller("unflatten", 0, keys.shape), states)


def _choose(
    engine: EngineName, policy: Policy, compile: bool, device: torch.device
) -> tuple[str, str]:
    """The engine to try first, and why. The rule is fixed, so that a run can be repeated."""
    if isinstance(policy.world, HostedWorld):
        if engine == "fused":
            raise FusionError("This world runs outside torch, so it cannot fuse. Use engine=auto.")
        return "batched", "the world runs outside torch"
    if engine != "auto":
        return engine, "as asked"
    if compile:
        return "batched", "compile=true"
    if policy.genes > MAX_FUSED_GENES.get(device.type, policy.genes):
        return "batched", f"{policy.genes:,} genes do not fit on chip"
    return "fused", "the world and the policy fuse"


def _interleave(*parts: Tensor) -> Tensor:
    """Puts the variants' episodes back in the order of their keys."""
    teams, _, *rest = parts[0].shape
    whole = parts[0].new_empty(teams, sum(part.shape[1] for part in parts), *rest)
    for turn, part in enumerate(parts):
        whole[:, turn :: len(parts)] = part
    return whole
