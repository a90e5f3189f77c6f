"""Trains and scores the trials that a sweeper draws."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from neuroevo.config import overrides as grammar
from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display
from neuroevo.runs.results import Run
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.differences import Values, by_key, differing, is_of_world
from neuroevo.subjects.standings import FITNESS, Criterion, is_rivalry, share_a_yardstick
from neuroevo.sweeps.board import noticing
from neuroevo.sweeps.criteria import require_known, validation_metric
from neuroevo.sweeps.grid import label
from neuroevo.sweeps.plan import Pending, Plan, job_names
from neuroevo.sweeps.plugins import Hydra
from neuroevo.sweeps.space import Space
from neuroevo.sweeps.study import StoredStudy
from neuroevo.sweeps.tournament import Ladder, Matches

Score = float | Exception


class Trials:
    """Each trial trains the whole grid, as a rule of seeds, and scores its mean on validation."""

    def __init__(
        self,
        grid: list[Values],
        swept: list[str],
        by: Criterion | None,
        plan: Plan,
        hydra: Hydra,
        catalog: Catalog,
        display: Display,
    ) -> None:
        self._grid, self._swept, self._by = grid, swept, by
        self._plan, self._hydra, self._catalog, self._display = plan, hydra, catalog, display
        self._count = 0
        self._runs: list[Run] = []
        self._engines = Engines()
        self._notice = ExitStack()
        self._rivalry: bool | None = None
        self._ladder: Ladder | None = None
        self._opponents_vary = False

    def search(self, space: Space) -> list[Run]:
        self._opponents_vary = bool({"opponents", "opponent_share", "experiment"} & set(space.keys))
        if not self._by:
            self._require_one_world(space)
        study = self._hydra.stored_study(space, self._by or Criterion())
        with self._notice:
            if study:  # it holds trials, so the sweeper will not draw the earlier ones again
                self._take_over(study, space)
            try:
                self._hydra.search(
                    space.words,
                    lambda batch: self._run([space.read(words) for words in batch]),
                    done=self._count,
                    remembered=len(study or ()),
                )
            except _TrialFailed as error:
                if not self._runs or self._plan.is_replaying:
                    raise
                self._display.note(f"The search stops early, since too many trials failed. {error}")
        if not self._runs:
            raise UserError("The sweeper made no trial. Raise hydra.sweeper.n_trials.")
        return self._runs

    def _require_one_world(self, space: Space) -> None:
        moving = [key for key in space.keys if is_of_world(key)]
        if recipes := [word for word in space.words if grammar.key_of(word) == "experiment"]:
            configs = [
                self._plan.check(self._grid[0] | one) for one in grammar.parse_sweep(recipes)[0]
            ]
            moving += filter(is_of_world, differing(by_key(one.to_layer()) for one in configs))
        if moving:
            raise UserError(
                f"A search over {moving[0]} would find the easiest or best paid world. Say what "
                "it maximises with by=METRIC or by=fitness, or sweep that as a grid."
            )

    def _take_over(self, study: StoredStudy, space: Space) -> None:
        """Finishes the trials that the folder holds, and tells the study what it missed."""
        earlier = {}
        for name, values in self._plan.earlier_values().items():
            drawn = {key: value for key, value in values.items() if key not in self._swept}
            if drawn.keys() != set(space.keys) or not name.partition("_")[0].isdecimal():
                raise self._plan.another_search(name)
            earlier[int(name.partition("_")[0])] = drawn
        trials = []
        for number, drawn in earlier.items():
            self._count = number - 1
            trials.append(self._add(drawn))
        if self._plan.is_replaying:  # a trial that ran before cannot run under these settings
            raise self._plan.another_search(next(iter(self._plan.earlier_values())))
        for drawn, score in zip(earlier.values(), self._train(trials), strict=True):
            study.finish(drawn, score)

    def _run(self, batch: Sequence[Values]) -> list[Score]:
        first = self._count + 1
        trials = [self._add(drawn) for drawn in batch]
        errors = {n: trial for n, trial in enumerate(trials, first) if isinstance(trial, UserError)}
        if first == 1 and len(errors) == len(trials):  # a mistake in the command
            raise errors[first]
        for number, error in errors.items():
            self._display.note(f"Trial {number} cannot run: {error}")
        return self._train(trials)

    def _train(self, trials: Sequence[list[Pending] | UserError]) -> list[Score]:
        jobs = [job for trial in trials if isinstance(trial, list) for job in trial]
        if jobs and not self._runs:
            self._notice.enter_context(noticing(RunFolder(jobs[0].folder.path.parent)))
        ended = {run.path: run for run in self._hydra.launch(jobs)} if jobs else {}
        self._runs += ended.values()
        return [self._score(trial, ended) if isinstance(trial, list) else trial for trial in trials]

    def _add(self, drawn: Values) -> list[Pending] | UserError:
        if not drawn:
            raise UserError('Give the sweeper a range, as in "search.mutation_rate=interval(0,1)".')
        self._count += 1
        try:
            configs = [self._plan.check(job | drawn) for job in self._grid]
        except UserError as error:
            return _TrialFailed(error)
        values = [drawn | {key: label(key, job[key]) for key in self._swept} for job in self._grid]
        rounded = [
            {key: f"{value:.3g}" if isinstance(value, float) else value for key, value in v.items()}
            for v in values
        ]
        names = [f"{self._count:03d}_{name}" for name in job_names(rounded, list(values[0]))]
        return self._plan.add(names, values, configs)

    def _score(self, jobs: Sequence[Pending], ended: dict[Path, Run]) -> Score:
        by, scores = self._by or Criterion(sign=jobs[0].config.sign), []
        for folder, config in jobs:
            status = ended[folder.path].status
            score = status["champion"]["score"] if "champion" in status else {}
            value = score.get("validation")
            if score and by.name != FITNESS:
                require_known(by, [*score["test"]["metrics"], FITNESS])
                settings = by_key(config.to_layer())
                value = validation_metric(
                    folder, settings, by.name, self._catalog, config.run, self._engines
                )
            elif value is not None and self._is_contest(status, jobs):
                value = self._rating(folder, config)
            if value is None:
                cause = status.get("error", f"no finite {by.name}")
                return _TrialFailed(f"{folder.path} failed: {cause}")
            scores.append(by.sign * value)
        return fmean(scores)

    def _is_contest(self, status: Values, jobs: Sequence[Pending]) -> bool:
        """The first champion decides it for all, so that the trials' scores have one unit."""
        if self._rivalry is None:
            alike = share_a_yardstick([by_key(job.config.to_layer()) for job in jobs])
            self._rivalry = is_rivalry(status) and (self._opponents_vary or not alike)
        return self._rivalry

    def _rating(self, folder: RunFolder, config: Config) -> float:
        run = config.run
        self._ladder = self._ladder or Ladder(Matches(self._catalog, run, run.validation.episodes))
        return self._ladder.rate(folder)


class _TrialFailed(UserError):
    """The sweeper raises it again if too many trials of a batch fail."""
