"""Ranks the champions of a sweep by matches, since each one's own score is against its own past."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.config.catalog import Catalog
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.intervals import statistics
from neuroevo.runs.league import elo_rating
from neuroevo.storage import versioned, write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.store.populations import even_rows
from neuroevo.subjects import Subject, build_subject, read_subject
from neuroevo.subjects.differences import fingerprint
from neuroevo.subjects.evaluation import Trial
from neuroevo.subjects.matches import Match, play_match
from neuroevo.subjects.opponents import can_meet
from neuroevo.subjects.standings import Job, entry_list, has_rivals, read_jobs, with_tournament

MAX_OPPONENTS = 12  # whom every champion meets; a larger sweep has that many of its own stand in
UNSEEN = 1  # a part of the validation stream that no run's own rounds play


class Matches:
    def __init__(self, catalog: Catalog, hardware: Hardware, episodes: int) -> None:
        self._catalog, self._engines = catalog, Engines()
        self.trial = Trial(hardware.device, hardware.engine, episodes=episodes)
        self.validation_keys = episode_keys(0, Stream.VALIDATION, episodes, UNSEEN)
        self._among_copies: dict[tuple[str, str, int], Tensor] = {}

    def champion(self, run: RunFolder) -> Subject:
        return build_subject(read_subject(str(run.path), self._catalog), {}, self._catalog)

    def points(self, subject: Subject, opponent: Subject, keys: Tensor) -> Tensor:
        """`[episodes, roles]`: 1 for a win and a half for a draw. Unequal agents even out in it."""
        match = play_match(subject, opponent, self.trial, self._engines, keys)
        par = self._par(opponent.in_world(subject.world), keys)
        return (
            replace(match, fitness=_by_role(match), opponent_fitness=par).results + 1
        ).double() / 2

    def _par(self, subject: Subject, keys: Tensor) -> Tensor:
        """What it scores against itself, which another must beat in its place.

        In a zero-sum game that is the same as outscoring it. In others, outscoring it would reward
        a genome that harms itself in order to harm its opponent more.
        """
        known = subject.label, repr(subject.world), len(keys)
        if known not in self._among_copies:
            match = play_match(subject, subject, self.trial, self._engines, keys)
            self._among_copies[known] = _by_role(match)
        return self._among_copies[known]


def _by_role(match: Match) -> Tensor:
    return match.fitness if match.subject.role else match.fitness.mean(1, True)


def played_jobs(
    sweep: RunFolder, catalog: Catalog, hardware: Hardware, role: str | None = None
) -> list[Job]:
    """The sweep's jobs, after their tournament if they need one that the folder does not hold."""
    jobs = read_jobs(sweep, role)
    if not any(job.awaits_tournament for job in jobs):
        return jobs
    finished = [job for job in jobs if job.state == "finished"]
    episodes = min(job.test["episodes"] for job in finished)
    matches = Matches(catalog, hardware, episodes)
    champions = {job: matches.champion(job.folder) for job in finished}
    worlds: dict[str, list[Job]] = {}
    for job in finished:
        worlds.setdefault(fingerprint(job.world), []).append(job)
    hosts = [champions[own[0]] for own in worlds.values()]
    together = len(hosts) == 1 or all(can_meet(*pair) for pair in product(hosts, repeat=2))
    results: dict[str, Any] = {}
    for group in [finished] if together else filter(has_rivals, worlds.values()):
        results |= _round_robin({job.name: champions[job] for job in group}, matches)
    record = {"entrants": entry_list(finished), "together": together, "results": results}
    with suppress(OSError):  # in a folder that is read-only, it is played each time
        write_atomically(sweep.tournament, json.dumps(versioned(record), indent=2).encode() + b"\n")
    return with_tournament(jobs, record)


def _round_robin(champions: dict[str, Subject], matches: Matches) -> dict[str, Any]:
    names = list(champions)
    opponents = [names[place] for place in even_rows(len(names), MAX_OPPONENTS).tolist()]
    kinds = {
        name: repr([one.policy for one in (own, *own.others)]) for name, own in champions.items()
    }
    keys, points = torch.cat([matches.validation_keys, matches.trial.keys]), {}
    # Each pair of architectures has a kernel, and only the latest few are kept.
    for name, other in sorted(product(names, opponents), key=lambda pair: [*map(kinds.get, pair)]):
        points[name, other] = matches.points(champions[name], champions[other], keys)
    results = {}
    for name in names:
        own = torch.stack([points[name, other] for other in opponents])
        results[name] = _win_rates(own.mean(2), opponents)
        if roles := champions[name].by_role():
            each = (_win_rates(one, opponents) for one in own.unbind(2))
            results[name]["roles"] = dict(zip(roles, each, strict=True))
    return results


def _win_rates(points: Tensor, opponents: list[str]) -> dict[str, Any]:
    """`points` has a row for each opponent: the validation episodes, then as many test episodes."""
    validation, test = points.chunk(2, 1)
    return {
        "validation": float(validation.numpy().mean()),
        "test": statistics(test.mean(0)),
        "against": dict(zip(opponents, test.numpy().mean(1).tolist(), strict=True)),
    }


class Ladder:
    """Rates a search's champions as they come, each against the best of those before it.

    A sweeper needs each score at once, and one that later trials do not change.
    """

    def __init__(self, matches: Matches) -> None:
        self._matches = matches
        self._rated: list[tuple[float, Subject]] = []

    def rate(self, run: RunFolder) -> float:
        champion, rating, keys = self._matches.champion(run), 0.0, self._matches.validation_keys
        if rivals := [(known, other) for known, other in self._rated if can_meet(champion, other)]:
            points = [
                self._matches.points(champion, other, keys).numpy().mean(1).sum()
                for _, other in rivals
            ]
            rating = elo_rating(
                np.array(points), len(keys), np.array([known for known, _ in rivals])
            )
        self._rated = sorted([*self._rated, (rating, champion)], key=lambda one: -one[0])
        del self._rated[MAX_OPPONENTS:]
        return rating
