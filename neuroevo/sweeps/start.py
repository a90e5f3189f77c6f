"""Starts a sweep, over a grid or under a sweeper that searches, or carries one on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from envs_torch.settings import expand
from neuroevo.config import overrides as grammar
from neuroevo.config.catalog import Catalog
from neuroevo.config.overrides import key_of
from neuroevo.errors import UserError
from neuroevo.runs.display import Display
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.jobs import Run
from neuroevo.runs.venue import Venue
from neuroevo.storage import read_yaml
from neuroevo.sweeps.plan import Pending, Plan, job_names
from neuroevo.sweeps.plugins import Hydra, split_overrides
from neuroevo.sweeps.resuming import reopen
from neuroevo.sweeps.standings import REWARD, validation_score

Words = dict[str, Any]

MORE_TRIALS = "To carry a search on, repeat its `train -m` command with the same out."


@dataclass(frozen=True)
class Sweep:
    """A sweep that has ended. As a subject, it stands for its winner."""

    path: Path
    runs: list[Run]

    def __fspath__(self) -> str:
        return str(self.path)


def start_sweep(
    overrides: Sequence[str], settings: Words, catalog: Catalog, display: Display, venue: Venue
) -> Sweep:
    hydras, words = split_overrides(overrides)
    hydra = Hydra(hydras, catalog, display, venue)
    searched = [word for word in words if hydra.searches and _is_searched(word)]
    grid, swept = grammar.parse_sweep([word for word in words if word not in searched])
    if fixed := [key for key in (*swept, *map(key_of, searched)) if key in settings]:
        raise UserError(f"{fixed[0]} is both swept and given as a keyword.")
    for key in filter(REWARD.match, map(key_of, searched)):
        raise UserError(f"A search would raise fitness by raising {key} alone. Sweep it as a grid.")
    grid = [job | settings for job in grid]
    out, *_ = [job.pop("out", None) for job in grid]
    # Only the sweeper knows its next trials, so a search is carried on by repeating its command.
    again = [word for word in overrides if key_of(word) != "out"] if hydra.searches else None
    offer = partial(display.offering_repeat, again) if again else hydra.offering_resume
    with Plan(expand(out) if out else None, catalog, offer, hydra.searches) as plan:
        if hydra.searches:
            runs = _Trials(grid, swept, plan, hydra, display).search(searched)
        else:
            configs = [plan.check(job) for job in grid]  # all of them, before the first starts
            values = [{key: job[key] for key in swept} for job in grid]
            runs = hydra.launch(plan.add(job_names(grid, swept), values, configs))
    return Sweep(runs[0].path.parent, runs)


def resume_sweep(
    sweep: RunFolder,
    overrides: Sequence[str],
    settings: Words,
    catalog: Catalog,
    display: Display,
    venue: Venue,
) -> Sweep:
    hydras, words = split_overrides(overrides)
    hydra = Hydra(hydras, catalog, display, venue)
    if hydra.searches:
        raise UserError(f"resume adds no trials. {MORE_TRIALS}")
    with sweep.locked(), hydra.offering_resume(sweep):
        jobs, spoiled = reopen(sweep, words, settings, catalog)
        if read_yaml(sweep.sweep).get("searched"):
            display.note(f"This finishes the trials that began. {MORE_TRIALS}")
        for name, error in spoiled.items():
            display.note(f"{name} is left out: {error}")
        runs = {run.path.name: run for run in (hydra.launch(jobs) if jobs else [])}
        for name, error in spoiled.items():
            runs[name] = Run(sweep.path / name, {"state": "failed", "error": str(error)})
        return Sweep(sweep.path, [runs[job.path.name] for job in sweep.jobs()])


class _Trials:
    """Each trial trains the whole grid, as a rule of seeds, and scores its mean on validation."""

    def __init__(
        self, grid: list[Words], swept: list[str], plan: Plan, hydra: Hydra, display: Display
    ) -> None:
        self._grid, self._swept = grid, swept
        self._plan, self._hydra, self._display = plan, hydra, display
        self._count = 0
        self._runs: list[Run] = []

    def search(self, ranges: Sequence[str]) -> list[Run]:
        try:
            self._hydra.search([word.lstrip("+") for word in ranges], self._run)
        except UserError as error:
            if not self._runs or self._plan.is_replaying:
                raise
            self._display.note(f"The search stops early, since too many trials failed. {error}")
        if not self._runs:
            raise UserError("The sweeper made no trial. Raise hydra.sweeper.n_trials.")
        return self._runs

    def _run(self, batch: Sequence[Sequence[str]]) -> list[float | Exception]:
        first = self._count + 1
        trials = [self._add(grammar.parse(words)) for words in batch]
        errors = {n: trial for n, trial in enumerate(trials, first) if isinstance(trial, UserError)}
        if first == 1 and len(errors) == len(trials):  # a mistake in the command
            raise errors[first]
        for number, error in errors.items():
            self._display.note(f"Trial {number} cannot run: {error}")
        jobs = [job for trial in trials if isinstance(trial, list) for job in trial]
        ended = {run.path: run for run in self._hydra.launch(jobs)} if jobs else {}
        self._runs += ended.values()
        return [
            _score([ended[job.folder.path] for job in trial]) if isinstance(trial, list) else trial
            for trial in trials
        ]

    def _add(self, drawn: Words) -> list[Pending] | UserError:
        if not drawn:
            raise UserError("Give the sweeper a range, as in 'search.mutation_rate=interval(0,1)'.")
        self._count += 1
        try:
            configs = [self._plan.check(job | drawn) for job in self._grid]
        except UserError as error:
            return error
        values = [drawn | {key: job[key] for key in self._swept} for job in self._grid]
        rounded = [
            {key: f"{value:.3g}" if isinstance(value, float) else value for key, value in v.items()}
            for v in values
        ]
        names = [f"{self._count:03d}_{name}" for name in job_names(rounded, list(values[0]))]
        return self._plan.add(names, values, configs)


def _score(runs: Sequence[Run]) -> float | Exception:
    for run in runs:
        if not math.isfinite(validation_score(run.status)):
            return UserError(f"{run.path} failed: {run.status.get('error', 'no finite score')}")
    return fmean(validation_score(run.status) for run in runs)


def _is_searched(word: str) -> bool:
    """Seeds are repeats: a search among them would only find a lucky one."""
    return key_of(word) not in ("seed", "out", "init") and grammar.is_sweep(word)
