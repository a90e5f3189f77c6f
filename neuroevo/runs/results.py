"""What training gives back."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from neuroevo import text
from neuroevo.errors import UserError
from neuroevo.store.folder import RunFolder
from neuroevo.store.history import History, read_history
from neuroevo.subjects import inline
from neuroevo.subjects.reading import read_genome

CURVES = {"fitness_best": "best", "fitness_mean": "mean", "fitness_validation": "champion"}


@dataclass(frozen=True)
class Run:
    """A run's folder, and its `status` when it was read. It serves as a subject."""

    path: Path
    status: dict[str, Any]

    @classmethod
    def read(cls, folder: RunFolder) -> "Run":
        return cls(folder.path, folder.read_status())

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def score(self) -> float | None:
        """The champion's mean fitness on test episodes; None unless the run has finished."""
        return self._test["fitness"]["mean"] if self._test else None

    @property
    def history(self) -> History:
        """`metrics.csv` as it is now: a list for each column, with NaN for an empty cell."""
        return read_history(RunFolder(self.path).metrics)

    @property
    def genome(self) -> Tensor:
        """The champion's genes, `[G]`. While the run trains, those that it last saved."""
        return read_genome(RunFolder(self.path))

    def __repr__(self) -> str:
        score = f", score {text.score(self._test['fitness'])}" if self._test else ""
        return f"<Run {self.path}: {self._progress()}{score}>"

    def _repr_html_(self) -> str:
        pieces = [inline.line(f"Run {self.path}: {self._progress()}", strong=True)]
        if error := self.status.get("error"):
            pieces.append(inline.line(str(error)))
        with suppress(UserError, OSError):  # the status is still worth showing
            history = self.history
            curves = {label: history[key] for key, label in CURVES.items() if key in history}
            pieces.append(inline.curves(curves, "generation"))
        if self._test:
            pieces.append(inline.scores(self._test))
        return inline.block(*pieces)

    @property
    def _test(self) -> dict[str, Any] | None:
        champion = self.status.get("champion")
        return champion["score"]["test"] if champion else None

    def _progress(self) -> str:
        state, generation = self.status.get("state", "pending"), self.status.get("generation")
        if not generation:
            return str(state)
        seconds = self.status.get("seconds", 0)
        return f"{state}, {text.plural(generation, 'generation')} in {seconds:.1f} s"


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder and its `runs`. As a subject, it stands for its winner."""

    path: Path
    runs: list[Run]

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Sweep {self.path}: {self._progress()}>"

    def _repr_html_(self) -> str:
        """In the order of the jobs: whether their scores can be ranked is for a report to say."""
        rows = [
            [
                run.path.name,
                run._progress(),
                text.score(run._test["fitness"]) if run._test else run.status.get("error", "-"),
            ]
            for run in self.runs
        ]
        title = inline.line(f"Sweep {self.path}: {self._progress()}", strong=True)
        return inline.block(title, inline.table(("run", "state", "test fitness"), rows))

    def _progress(self) -> str:
        finished = sum(run.status.get("state") == "finished" for run in self.runs)
        return f"{finished:,} of {text.plural(len(self.runs), 'run')} finished"
