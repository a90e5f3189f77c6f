"""Scores subjects on episodes that neither training nor selection has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from neuroevo.errors import UserError
from neuroevo.intervals import statistics
from neuroevo.rules import code_digest, rules_digest
from neuroevo.schema import flatten, plain
from neuroevo.subjects import Subject, build_subject, inline
from neuroevo.subjects.lineup import Lineup
from neuroevo.subjects.naming import Named, is_script, read_named, split_generation
from neuroevo.subjects.subject import Stored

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
    roles: dict[str, Tensor] = field(default_factory=dict)  # each role's fitness, its own too

    @property
    def opponent(self) -> str | None:
        """The label of who played the other sides, unless that came with the subject."""
        others, label = self.subject.others, self.subject.label
        return others[0].label if others and (others[0].label != label or not self.roles) else None

    @property
    def scores(self) -> dict[str, Tensor]:
        """The fitness and the metrics, by name."""
        return {"fitness": self.fitness, **self.metrics}

    def summary(self) -> dict[str, Any]:
        """What `eval --json` prints."""
        summary: dict[str, Any] = {
            "episodes": len(self.fitness),
            "fitness": statistics(self.fitness),
            "metrics": {name: statistics(values) for name, values in self.metrics.items()},
        }
        if self.opponent:
            summary["against"] = self.opponent
        if self.roles:
            summary["role"] = self.subject.role
            summary["roles"] = {role: statistics(values) for role, values in self.roles.items()}
        return summary

    def __repr__(self) -> str:
        fitness, episodes = statistics(self.fitness), text.plural(len(self.fitness), "episode")
        return f"<Evaluation of {self.subject.label}: {text.score(fitness)} over {episodes}>"

    def _repr_html_(self) -> str:
        title = inline.line(self.subject.label, strong=True)
        return inline.block(title, inline.scores(self.summary()))


def load_subjects(
    subjects: Sequence[Named],
    user: Layer,
    catalog: Catalog,
    generation: int | None = None,
    role: str | None = None,
    against: Named | None = None,
) -> tuple[list[Subject], Trial]:
    """The subjects under the user's overrides. Those with no world settings take the first's.

    An opponent comes last. The generation, the role and the policy's overrides are not for it.
    """
    trial = layers.build_options(Trial, user)
    stored = [with_role(read_named(one, catalog, generation), role) for one in subjects]
    words = [user] * len(stored)
    if against is not None:
        stored.append(opponent := read_named(against, catalog))
        keeps_policy = opponent.weights is None  # which a plain state dict does not describe
        words.append({key: user[key] for key in user if not (key == "policy" and keeps_policy)})
        stored[-1] = _in_another_role(opponent, stored[0], apart=role is not None)
    first = next((one for one in stored if one.origin), None)
    first = first or next((one for one in stored if "env" in one.layer), None)
    if not (first or "env" in user) and is_script(subjects[0]):
        raise UserError(f"{stored[0].label} is a policy without a world. Add env=.")
    beneath = [{"env": first.layer["env"]}] if first else []
    if first and "env" in first.code:
        shared = {"env": first.code["env"]}
        stored = [one if "env" in one.layer else replace(one, code=shared) for one in stored]
    pairs = zip(stored, words, strict=True)
    return [build_subject(one, own, catalog, beneath) for one, own in pairs], trial


def with_role(stored: Stored, role: str | None) -> Stored:
    """A plain state dict or a scripted policy takes any role that it is given."""
    return stored.in_role(role) if stored.origin or stored.role else replace(stored, role=role)


def _in_another_role(opponent: Stored, subject: Stored, apart: bool) -> Stored:
    """One with no role of its own takes the rest. With `apart`, none shares the subject's."""
    if not (opponent.origin or opponent.role) and subject.others:
        first, *rest = (replace(opponent, role=one.role) for one in subject.others)
        return replace(first, others=tuple(rest))
    if apart and opponent.role == subject.role and opponent.others:
        return opponent.in_role(opponent.others[0].role)
    return opponent


def edits_since_training(name: Named, loaded: Subject, catalog: Catalog) -> str | None:
    """A sentence, if the subject plays by other code or files than it was scored by."""
    if not isinstance(name, str) or is_script(name):  # a Subject's was said when it was loaded
        return None
    stored = read_named(split_generation(name)[0], catalog)  # a generation has no score of its own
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
    """Its genes are those of the subject's `Lineup`."""
    return Lineup(subject).engine(hardware, engines)


def evaluate_subject(subject: Subject, trial: Trial, engines: Engines) -> Evaluation:
    """Among its `others`, if it has any."""
    lineup = Lineup(subject)
    if subject.every_side:
        sides = range(lineup.world.agents or 1)
        seated = (Lineup(replace(subject, side=side)) for side in sides)
        games = [play_lineup(one, trial, engines) for one in seated]
        fitness = torch.stack([game.fitness for game in games]).mean(0)
        metrics = tree_map(lambda *own: torch.stack(own).nanmean(0), *(g.metrics for g in games))
    else:
        fitness, metrics, _ = play_lineup(lineup, trial, engines)
    if lineup.seat is None:
        return Evaluation(subject, fitness, metrics)
    roles = dict(zip(subject.by_role(), fitness.T, strict=False))
    return Evaluation(subject, fitness[:, lineup.seat], metrics, roles)


def play_lineup(
    lineup: Lineup, trial: Trial, engines: Engines, keys: Tensor | None = None
) -> Scores:
    """`[episodes]` scores on the CPU, for the trial's episodes or those of `keys`."""
    engine, keys = lineup.engine(trial, engines), trial.keys if keys is None else keys
    parts = [
        play_alone(engine, lineup.teams()[None], engine.reset(some))
        for some in keys.split(_episodes_at_once(engine, trial))
    ]
    return tree_map(lambda *rows: torch.cat(rows, 1)[0].cpu(), *parts)


def _episodes_at_once(engine: Engine, trial: Trial) -> int:
    """Whole turns of the world's variants, so that each episode is played in its own."""
    turn = len(engine.world.variants)
    starts = engine.reset(replace(trial, episodes=turn).keys)
    fitting = BYTES_AT_ONCE // sum(leaf.nbytes for leaf in tree_leaves(starts))
    return turn * max(1, min(fitting, EPISODES_AT_ONCE[engine.name]))


def play_alone(engine: Engine, genomes: Tensor, episodes: Episodes) -> Scores:
    """Where each agent has a genome, each of these plays with a whole team of its own clones."""
    agents = engine.team
    if len(engine.games[0].team_shape) == 1:
        return engine.play(genomes, episodes)
    scores = engine.play(genomes.repeat_interleave(agents, 0), episodes)
    shared = tree_map(lambda leaf: leaf[::agents], scores[1:])
    return Scores(scores.fitness.unflatten(0, (-1, agents)).mean(1), *shared)
