"""Switches off a subject's inputs, a group at a time, and scores it on the same episodes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import Observation, World
from neuroevo.analysis.intervals import statistics
from neuroevo.analysis.saturation import Unit, saturated_units
from neuroevo.errors import UserError
from neuroevo.evaluation import Evaluation, Trial, evaluate_subject, judging_engine
from neuroevo.hardware import Engines
from neuroevo.policies import Policy
from neuroevo.subjects import Subject, input_names

Fill = Literal["zero", "mean"]

WATCHED_EPISODES = 8
MOMENTS_PER_EPISODE = 250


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
        saturated = self.saturated and [unit._asdict() for unit in self.saturated]
        return {"intact": self.intact.summary(), "without": without, "saturated": saturated}


def ablate_subject(subject: Subject, trial: Trial, settings: AblationSettings) -> Ablation:
    world, engines = subject.world.for_evaluation(), Engines()
    names = input_names(world)
    if not names:
        raise UserError(f"env={subject.names['env']} has no named inputs to switch off.")
    groups = [group for group, members in world.inputs.items() for _ in members]
    owners = names if settings.each else groups
    policy = Blindfolded(world, replace(subject.policy, world=world))  # type: ignore[type-var]

    def blindfolded(name: str | None, fill: Tensor) -> Subject:
        off = torch.tensor([owner == name for owner in owners], dtype=torch.float32)
        return replace(subject, policy=policy, genome=torch.cat([subject.genome, off, fill]))

    intact = blindfolded(None, torch.zeros(len(names)))
    seen = _ordinary_inputs(intact, trial, engines)
    fill = seen.mean(0) if settings.fill == "mean" else torch.zeros(len(names))
    scores = {
        name: replace(evaluate_subject(blindfolded(name, fill), trial, engines), subject=subject)
        for name in dict.fromkeys([None, *owners])
    }
    without = {name: scored for name, scored in scores.items() if name}
    return Ablation(scores[None], without, saturated_units(subject, seen), settings.fill)


def _ordinary_inputs(subject: Subject, trial: Trial, engines: Engines) -> Tensor:
    """`[moments, inputs]`, sampled evenly from the first test episodes."""
    engine = judging_engine(subject, trial, engines)
    keys = trial.keys[:WATCHED_EPISODES]
    episodes, variants, rows = engine.reset(keys), engine.world.variants, []
    for episode in range(len(keys)):
        moments = engine.record(subject.genome, episodes, episode)
        acted_on = moments[:-1] or moments
        sample = acted_on[:: -(-len(acted_on) // MOMENTS_PER_EPISODE)]
        states = tree_map(lambda *leaves: torch.stack(leaves), *(m.state for m in sample))
        seen = torch.vmap(variants[episode % len(variants)].observe)(states)
        rows.append(torch.cat([seen[group] for group in engine.world.inputs], -1).flatten(0, -2))
    return torch.cat(rows)
