"""The Optuna study of a search with `hydra.sweeper.storage`, which remembers its own trials."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neuroevo.errors import UserError
from neuroevo.subjects.standings import FITNESS, Criterion
from neuroevo.sweeps.space import Space


class StoredStudy:
    def __init__(self, storage: Any, name: str, space: Space, by: Criterion) -> None:
        import optuna  # an extra

        self._name, self._space = name, space
        with _blaming_storage():
            try:
                self._study = optuna.load_study(study_name=name, storage=storage)
            except KeyError:
                self._study = optuna.create_study(storage, study_name=name, direction="maximize")
            self._trials = self._study.get_trials()
        if [direction.name for direction in self._study.directions] != ["MAXIMIZE"]:
            raise self._misfit("does not maximise one score")
        self._require_same_choices()
        asked = f"{'-' if by.sign < 0 else ''}{by.name}"
        if self._trials and (stored := self._study.user_attrs.get("by", FITNESS)) != asked:
            raise self._misfit(f"searched by={stored}")
        self._study.set_user_attr("by", asked)

    def __len__(self) -> int:
        return len(self._trials)

    def finish(self, drawn: dict[str, Any], score: float | Exception) -> None:
        """Gives its score to a trial with these values that was running when a search stopped."""
        from optuna.trial import TrialState

        for trial in self._trials:
            words = [f"{key}={value}" for key, value in trial.params.items()]
            running = trial.state == TrialState.RUNNING and trial.params.keys() == drawn.keys()
            if running and self._space.read(words) == drawn:
                if isinstance(score, Exception):
                    self._study.tell(trial.number, state=TrialState.FAIL)
                else:
                    self._study.tell(trial.number, score)
                self._trials = self._study.get_trials()
                return

    def _require_same_choices(self) -> None:
        from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides
        from optuna.distributions import check_distribution_compatibility

        asked, _ = create_params_from_overrides(self._space.words)
        for trial in self._trials:
            for key in asked.keys() & trial.distributions.keys():
                try:
                    check_distribution_compatibility(trial.distributions[key], asked[key])
                except ValueError as error:
                    raise self._misfit(f"drew {key} from other choices") from error

    def _misfit(self, problem: str) -> UserError:
        return UserError(
            f"The stored study {self._name} {problem}. Choose another hydra.sweeper.study_name."
        )


@contextmanager
def _blaming_storage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each database has errors of its own
        cause = str(error).partition("\n")[0]
        raise UserError(f"Cannot open hydra.sweeper.storage: {cause}") from error
