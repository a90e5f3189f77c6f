"""Switches off a subject's inputs, a group at a time, and scores it on the same episodes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import Observation, World
from neuroevo.analysis.saturation import Unit, saturated_units
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.intervals import statistics
from neuroevo.policies import Policy
from neuroevo.rendering.replay import record_episode
from neuroevo.subjects import Subject, input_names
from neuroevo.subjects.evaluation import Evaluation, Trial, evaluate_subject
from neuroevo.subjects.lineup import Lineup

Fill = Literal["zero", "mean"]

WATCHED_EPISODES = 8
MOMENTS_PER_EPISODE = 100


@dataclass(frozen=True)
class AblationSettings:
    fill: Fill  # what a switched-off input reads: 0, or its mean in ordinary play
    each: bool  # single inputs in place of groups


@dataclass(frozen=True)
class Blindfolded(Policy):
    """Any policy with a switch on each input.

    The genome is the policy's own, then 1 for each input that is off, then what each reads when it
    is. With the switches in the genome, one kernel plays every ablation.
    """

    world: World
    policy: Policy

    @property
    def genes(self) -> int:
        return self.policy.genes + 2 * len(input_names(self.world))

    def start(self, genome: Tensor) -> Any:
        return self.policy.start(genome[: self.policy.genes])

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Any, Any]:
        seen, inputs, first = dict(observation), len(input_names(self.world)), self.policy.genes
        for group, names in self.world.inputs.items():
            off, fill = (genome[at : at + len(names)] for at in (first, first + inputs))
            seen[group] = torch.where(off > 0, fill, observation[group])
            first += len(names)
        return self.policy.act(genome[: self.policy.genes], seen, memory, key)


@dataclass(frozen=True, eq=False)
class Ablation:
    intact: Evaluation
    without: dict[str, Evaluation]  # by input group, or by input
    saturated: list[Unit] | None  # None if the policy has no hidden units to look at
    fill: Fill

    def change(self, name: str, score: str = "fitness") -> dict[str, Any]:
        """The statistics of the paired differences that switching this off makes."""
        return statistics(self.without[name].scores[score] - self.intact.scores[score])

    def by_harm(self) -> list[str]:
        """The names, from the greatest loss of fitness to the least."""
        means = {name: self.change(name)["mean"] for name in self.without}
        return sorted(means, key=lambda name: -torch.inf if means[name] is None else means[name])

    def summary(self) -> dict[str, Any]:
        without = {
            name: self.without[name].summary() | {"fitness_change": self.change(name)}
            for name in self.by_harm()
        }
        saturated = None if self.saturated is None else [unit._asdict() for unit in self.saturated]
        return {"intact": self.intact.summary(), "without": without, "saturated": saturated}


def blindfold(subject: Subject, off: Collection[str] = (), fill: Tensor | None = None) -> Subject:
    """The subject with these groups or `group.name` inputs reading `fill`, or else 0.

    Only the genome depends on `off` and `fill`, so all of a subject's blindfolds share an engine.
    """
    world = subject.policy.world.for_evaluation()
    groups = [group for group, members in world.inputs.items() for _ in members]
    owners = zip(groups, input_names(world), strict=True)
    switches = torch.tensor([group in off or name in off for group, name in owners]).float()
    genome = torch.cat([subject.genome, switches, 0 * switches if fill is None else fill])
    policy = Blindfolded(world, subject.policy.in_world(world))
    return replace(subject, policy=policy, genome=genome)


def ablate_subject(subject: Subject, trial: Trial, settings: AblationSettings) -> Ablation:
    world, engines = subject.policy.world.for_evaluation(), Engines()
    if not input_names(world):
        raise UserError(f"env={subject.names['env']} has no named inputs to switch off.")
    seen = _ordinary_inputs(blindfold(subject), trial, engines)
    fill = seen.mean(0) if settings.fill == "mean" else None

    def score(*off: str) -> Evaluation:
        scored = evaluate_subject(blindfold(subject, off, fill), trial, engines)
        return replace(scored, subject=subject)

    names = input_names(world) if settings.each else world.inputs
    without = {name: score(name) for name in names}
    return Ablation(score(), without, saturated_units(subject, seen), settings.fill)


def _ordinary_inputs(subject: Subject, trial: Trial, engines: Engines) -> Tensor:
    """`[moments, inputs]`, sampled evenly from the first test episodes."""
    rows, lineup = [], Lineup(subject)
    for episode in range(1, min(trial.episodes, WATCHED_EPISODES) + 1):
        replay = record_episode(subject, trial, engines, episode)
        acted_on = max(1, len(replay.states) - 1)
        sample = replay.states[: acted_on : math.ceil(acted_on / MOMENTS_PER_EPISODE)]
        states = tree_map(lambda *xs: torch.stack(xs), *sample)
        seen = torch.vmap(lineup.own)(torch.vmap(replay.world.observe)(states))
        groups = [seen[group] for group in subject.policy.world.inputs]
        rows.append(torch.cat(groups, -1).flatten(0, -2))
    return torch.cat(rows)
