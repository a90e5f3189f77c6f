"""Scores subjects on episodes that neither training nor selection has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.settings import require_range
from neuroevo import text
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.layers import Layer
from neuroevo.engines import Engine, Episodes, Scores, Stream, episode_keys
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.intervals import statistics
from neuroevo.rules import code_digest, rules_digest
from neuroevo.schema import flatten, plain
from neuroevo.subjects import Subject, build_subject, inline, read_subject

MAX_EPISODES = 1_000_000
MAX_SEED = 2**63 - 1
# Episodes are played in parts, so that memory is bounded whatever their number.
BYTES_AT_ONCE = 32 * 2**20  # of first states; a reset's workings may take ten times that
EPISODES_AT_ONCE = {"fused": 2**15, "batched": 2**10}  # per variant; batched steps need room too


@dataclass(frozen=True)
class Trial(Hardware):
    """Which test episodes are played, and where."""

    episodes: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "episodes", low=1, high=MAX_EPISODES)
        require_range(self, "seed", low=0, high=MAX_SEED)

    @property
    def keys(self) -> Tensor:
        return episode_keys(self.seed, Stream.TEST, self.episodes)


class Summary(dict[str, Any]):
    """What `eval --json` prints. A notebook shows it as a table."""

    def _repr_html_(self) -> str:
        return inline.block(inline.scores(self))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A subject's score in each episode."""

    subject: Subject
    fitness: Tensor
    metrics: dict[str, Tensor]

    @property
    def scores(self) -> dict[str, Tensor]:
        """The fitness and the metrics, by name."""
        return {"fitness": self.fitness, **self.metrics}

    def summary(self) -> dict[str, Any]:
        """What `eval --json` prints."""
        return {
            "episodes": len(self.fitness),
            "fitness": statistics(self.fitness),
            "metrics": {name: statistics(values) for name, values in self.metrics.items()},
        }

    def __repr__(self) -> str:
        fitness, episodes = statistics(self.fitness), text.plural(len(self.fitness), "episode")
        return f"<Evaluation of {self.subject.label}: {text.score(fitness)} over {episodes}>"

    def _repr_html_(self) -> str:
        title = inline.line(self.subject.label, strong=True)
        return inline.block(title, inline.scores(self.summary()))


def load_subjects(
    subjects: Sequence[str | Subject], user: Layer, catalog: Catalog, generation: int | None = None
) -> tuple[list[Subject], Trial]:
    """The subjects under the user's overrides. Those with no world settings take the first's."""
    trial = layers.build_options(Trial, user)
    stored = [read_subject(subject, catalog, generation) for subject in subjects]
    first = next((one for one in stored if one.origin), None)
    beneath = [{"env": first.layer["env"]}] if first else []
    if first and "env" in first.code:
        shared = {"env": first.code["env"]}
        stored = [one if "env" in one.layer else replace(one, code=shared) for one in stored]
    return [build_subject(one, user, catalog, beneath) for one in stored], trial


def edits_since_training(name: str | Subject, loaded: Subject, catalog: Catalog) -> str | None:
    """A sentence, if the subject plays by other code or files than it was scored by."""
    if isinstance(name, Subject):  # that was said when it was loaded
        return None
    stored = read_subject(name, catalog)  # a generation's genome has no score of its own
    score, world = stored.origin.get("score") or {}, loaded.world
    if "code" not in score:
        return None
    if identity(stored.layer["env"]["name"]) != identity(loaded.names["env"]):
        return None  # the user asked for another world
    same_settings = all(
        stored.layer["env"].get(key) == value for key, value in plain(world).items()
    )
    if score["code"] != code_digest(world):
        what = "The world's code"
    elif same_settings and score["rules"] != rules_digest(world.for_evaluation()):
        what = "A setting of the world, or a file that it reads,"
    else:
        return None
    return f"{what} has changed since {stored.label} was trained, so its stored scores do not hold."


def unlike_worlds(subjects: Sequence[Subject]) -> list[str]:
    """A sentence for each subject that plays by other rules than the first."""
    (ours, rules), sentences = _rules_of(subjects[0]), []
    for other in subjects[1:]:
        theirs, own_rules = _rules_of(other)
        if own_rules != rules:
            differing = [
                f"{key}={value}" if len(str(value)) <= 40 else f"another {key}"
                for key, value in theirs.items()
                if ours.get(key) != value and (key == "env" or ours["env"] == theirs["env"])
            ]
            sentences.append(
                f"Unlike the first, {other.label} played with "
                f"{', '.join(differing) or 'other code'}, so their scores are not like for like."
            )
    return sentences


def _rules_of(subject: Subject) -> tuple[dict[str, Any], str]:
    world = subject.world.for_evaluation()
    return {"env": subject.names["env"], **flatten(plain(world), "env.")}, rules_digest(world)


def judging_engine(subject: Subject, hardware: Hardware, engines: Engines) -> Engine:
    return engines.get(subject.world.for_evaluation(), subject.policy, hardware)


def evaluate_subject(subject: Subject, trial: Trial, engines: Engines) -> Evaluation:
    engine = judging_engine(subject, trial, engines)
    parts = [
        play_alone(engine, subject.genome[None], engine.reset(keys))
        for keys in trial.keys.split(_episodes_at_once(engine, trial))
    ]
    scores = tree_map(lambda *rows: torch.cat(rows, 1)[0].cpu(), *parts)
    return Evaluation(subject, scores.fitness, scores.metrics)


def _episodes_at_once(engine: Engine, trial: Trial) -> int:
    """Whole turns of the world's variants, so that each episode is played in its own."""
    turn = len(engine.world.variants)
    starts = engine.reset(replace(trial, episodes=turn).keys)
    fitting = BYTES_AT_ONCE // sum(leaf.nbytes for leaf in tree_leaves(starts))
    return turn * max(1, min(fitting, EPISODES_AT_ONCE[engine.name]))


def play_alone(engine: Engine, genomes: Tensor, episodes: Episodes) -> Scores:
    """Where each agent has a genome, each of these plays with a whole team of its own clones."""
    agents = engine.world.agents
    if not (agents and engine.world.genome_per_agent):
        return engine.play(genomes, episodes)
    scores = engine.play(genomes.repeat_interleave(agents, 0), episodes)
    shared = tree_map(lambda leaf: leaf[::agents], scores[1:])
    return Scores(scores.fitness.unflatten(0, (-1, agents)).mean(1), *shared)
