"""What a run shows on standard error while it trains."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from neuroevo import text
from neuroevo.engines import Engine
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, Stop
from neuroevo.runs.interrupts import interruptible
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import Row

REDRAW_SECONDS = 0.2
LINE_SECONDS = 5.0  # where the output is a file or a pipe


class Display:
    """`config_dirs` are for the command that repeats a search."""

    def __init__(self, quiet: bool = False, config_dirs: Sequence[Path] = ()) -> None:
        self.quiet = quiet
        self._console = text.console(stderr=True, quiet=quiet)
        self._config_dirs = config_dirs

    def note(self, message: str) -> None:
        self._console.print(message)

    def note_rescoring(self, folder: RunFolder, record: dict[str, Any]) -> None:
        before, after = (text.number(record[key]) for key in ("validation_before", "validation"))
        self.note(
            f"{folder.path}: {' and '.join(record['because'])}, so the champion and the population "
            f"were scored again. The best on validation was {before}, and is now {after}."
        )

    def note_signal(self, number: int) -> None:
        """Past Python's buffers, since a handler may run in the middle of a write."""
        if not self.quiet:
            os.write(2, b"\nStopping after this generation. Ctrl-C again stops at once.\n")

    def offering_resume(self, folder: RunFolder, *overrides: str) -> AbstractContextManager[None]:
        return self._offering(folder, resume_command(folder.path, *overrides))

    def offering_repeat(
        self, overrides: Sequence[str], sweep: RunFolder
    ) -> AbstractContextManager[None]:
        folders = [word for one in self._config_dirs for word in ("--config-dir", str(one))]
        words = "neuroevo", "train", "-m", *overrides, f"out={sweep.path}", *folders
        return self._offering(sweep, text.command(*words))

    @contextmanager
    def _offering(self, folder: RunFolder, command: str) -> Iterator[None]:
        """After Ctrl-C, SIGTERM or a full disk, or a failure in training."""
        try:
            with interruptible():
                yield
        except (KeyboardInterrupt, OSError):
            if folder.config.exists() or folder.sweep.exists():
                self.note(f"Stopped. To carry on: {command}")
            raise
        except Exception:
            with suppress(UserError, OSError):  # which must not hide the cause
                if folder.read_status().get("state") == "failed":
                    self.note(f"Stopped by the error below. Once that is mended: {command}")
            raise

    @contextmanager
    def progress(
        self, config: Config, engine: Engine, steps: int, seconds: float
    ) -> Iterator[None]:
        for role, own in config.by_role.items():
            names = own.names
            self.note(
                f"{names['env']}{f' as {role}' if role else ''}: {names['policy']} of "
                f"{own.policy.genes:,} genes, {names['search']} with {own.search.population:,} "
                f"genomes × {text.plural(config.run.episodes, 'episode')}"
            )
        self.describe(engine)
        with self.bar(config.run.stop, steps, seconds):
            yield

    def describe(self, engine: Engine) -> None:
        self.note(f"{engine.name} engine on {engine.device}: {engine.reason}")

    @contextmanager
    def bar(self, stop: Stop, steps: int = 0, seconds: float = 0) -> Iterator[None]:
        self._stop = stop
        self._shown_at = -float("inf")
        self._shown_totals: Row = {"steps": steps, "seconds": seconds}
        self._line_width = 0
        line = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
        self._bar = Progress(
            BarColumn(bar_width=None, table_column=Column(ratio=1, max_width=30)),
            line,
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_interactive,
        )
        self._task = self._bar.add_task("", total=None)
        with self._bar:
            yield

    def update(self, row: Row) -> None:
        now, live = time.monotonic(), self._console.is_interactive
        if now - self._shown_at < (REDRAW_SECONDS if live else LINE_SECONDS):
            return
        self._shown_at = now
        steps, seconds = (row[key] - before for key, before in self._shown_totals.items())
        self._shown_totals = {key: row[key] for key in self._shown_totals}
        done = _share_done(self._stop, row)
        scores = {"best": "best", "mean": "mean", "champion": "validation"}
        parts = [f"gen {row['generation']}"]
        parts += [f"{label} {text.number(row[f'fitness_{key}'])}" for label, key in scores.items()]
        if "rating" in row:
            parts.append(f"rating {row['rating']:.0f}")
        if roles := [key.removesuffix("/fitness_best") for key in row if _is_a_role(key)]:
            parts[1:] = [f"{role} rated {row[f'{role}/rating']:.0f}" for role in roles]
        parts.append(f"{text.count(steps / seconds)} steps/s")
        if done:
            parts.append(f"{text.duration(row['seconds'] * (1 / done - 1))} left")
        line = "  ".join(parts)
        if live:
            total = 1 if done else None
            self._line_width = max(self._line_width, len(line))  # or the bar would jitter
            line = line.ljust(self._line_width, "\N{NO-BREAK SPACE}")
            self._bar.update(
                self._task, description=line, total=total, completed=done, refresh=True
            )
        else:
            self.note(line)


class Sideline(Display):
    """For a run among others: its notes go to their display, and its rows to a listener."""

    def __init__(self, display: Display, listener: Callable[[Row], None] | None = None) -> None:
        super().__init__(quiet=True)
        self._display, self._listener = display, listener

    def note(self, message: str) -> None:
        self._display.note(message)

    def note_signal(self, number: int) -> None:
        self._display.note_signal(number)

    @contextmanager
    def progress(
        self, config: Config, engine: Engine, steps: int, seconds: float
    ) -> Iterator[None]:
        yield

    def update(self, row: Row) -> None:
        if self._listener:
            self._listener(row)


def resume_command(path: Path, *words: str) -> str:
    like_an_option = str(path).startswith("-")
    return text.command("neuroevo", "resume", f"./{path}" if like_an_option else path, *words)


def _is_a_role(column: str) -> bool:
    return column.endswith("/fitness_best") and "metric" not in column.split("/")


def _share_done(stop: Stop, row: Row) -> float:
    limits = {"generation": stop.generations, "steps": stop.steps, "seconds": stop.seconds}
    return min(1.0, max((row[key] / limit for key, limit in limits.items() if limit), default=0.0))
