"""One job's folder as the loop runs: its limits, logs, checkpoints and closing test."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.rendering.gif import THUMBNAIL, encode_gif
from neuroevo.rendering.painter import encode_png
from neuroevo.rendering.replay import record_episode
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display
from neuroevo.runs.evolution import Evolution, Scored
from neuroevo.runs.judge import Contender
from neuroevo.runs.match_judge import MatchJudge
from neuroevo.runs.rescoring import digests_of, rescore
from neuroevo.runs.resuming import changed_settings
from neuroevo.runs.summary import Summary
from neuroevo.schema import flatten
from neuroevo.storage import write_tensors
from neuroevo.store.folder import RunFolder
from neuroevo.store.journal import Journal, require_logs
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import Trial, evaluate_subject
from neuroevo.subjects.exports import write_pt
from neuroevo.subjects.fixed_opponents import write_opponents
from neuroevo.subjects.own_runs import write_config

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_SHARE = 0.02  # of the run's own time, where saving is slow or many runs share a process
OVERTIME_SHARE = 0.05  # of stop.seconds; a generation that would end later is not begun


class Training:
    """Building one compiles and writes nothing. Give it a locked `folder` before it opens."""

    folder: RunFolder

    def __init__(
        self,
        config: Config,
        engines: Engines,
        display: Display,
        start: Tensor | None = None,
        checkpoint: dict[str, Any] | None = None,
    ) -> None:
        self._engines, self._display = engines, display
        self.evolution = evolution = Evolution(config, engines, start)
        # A resumed run keeps its kernel, but not a fallback whose cause may have gone.
        if all(engine.name == "fused" for engine in evolution.engines):
            config = replace(config, run=replace(config.run, engine="fused"))
        self._config, self._digests = config, digests_of(config)
        self.seconds = 0.0  # of the loop's work for this job
        self.pace = 0.0  # the seconds that the last population took to play
        self.is_open = False
        self.error: BaseException | None = None
        self.rescored: dict[str, Any] | None = None  # why and how, if the stored scores were stale
        self._files = ExitStack()
        self._lengths: dict[str, Any] = {"champions": 0, "events": {}}
        self._changes: list[dict[str, Any]] = []
        self._exported: Contender | None = None
        if checkpoint:
            self._restore(checkpoint)
        self._saved_generation, self._logged_seconds = evolution.generation, self.seconds

    def open(self) -> None:
        evolution, display, layer = self.evolution, self._display, self._config.to_layer()
        roles = list(self._config.by_role)
        require_logs(self.folder, self._lengths, evolution.generation, roles)
        if self.rescored:
            display.note_rescoring(self.folder, self.rescored)
        if reason := evolution.restart_reason:
            display.note(f"The search starts again from the champion, since {reason}.")
        for finding in evolution.findings:
            display.note(f"check: {finding}")
        write_opponents(self.folder, self._config.opponents)
        write_config(self.folder, layer, self._config.parts)
        journal = Journal(self.folder, self._lengths, evolution.generation, flatten(layer), roles)
        self._journal, self.is_open = self._files.enter_context(journal), True
        self._write_status("running")
        totals = evolution.steps, self.seconds
        self._files.enter_context(display.progress(self._config, evolution.engine, *totals))
        # A save is due by the wall clock, once the run's own clock has paid for the last one.
        self._save_due, self._save_paid = time.monotonic() + CHECKPOINT_SECONDS, 0.0

    def limit_reached(self) -> str | None:
        stop, evolution, sign = self._config.run.stop, self.evolution, self._config.sign
        if not evolution.generation:
            return None
        if stop.generations is not None and evolution.generation >= stop.generations:
            return "stop.generations"
        if stop.steps is not None and evolution.steps >= stop.steps:
            return "stop.steps"
        if stop.fitness is not None and evolution.champion.fitness >= sign * stop.fitness:
            return "stop.fitness"
        if stop.seconds is not None:
            late = self._logged_seconds + self.pace > (1 + OVERTIME_SHARE) * stop.seconds
            if self._logged_seconds >= stop.seconds or late:
                return "stop.seconds"
        return None

    def log(self, summaries: Sequence[Summary], scored: Sequence[Scored]) -> None:
        row, self._logged_seconds = self.evolution.row(summaries, self.seconds), self.seconds
        self._journal.add(row, [summary.leader for summary in summaries])
        self._journal.add_populations(self.evolution.generation, scored)
        self._display.update(row)
        for notice in self.evolution.notices():
            self._display.note(notice)
        if self.seconds >= self._save_paid and (began := time.monotonic()) >= self._save_due:
            self.save()
            self._save_due = began + CHECKPOINT_SECONDS
            self._save_paid = self.seconds + (time.monotonic() - began) / CHECKPOINT_SHARE

    def save(self) -> None:
        """The logs reach the disk first, so a checkpoint never counts a row that is not there."""
        evolution, generation = self.evolution, self.evolution.generation
        if generation != self._saved_generation:
            self._draw(evolution.pictures(evolution.champion))
        checkpoint = {
            "config": self._config.to_layer(),
            "changes": self._changes,
            **self._digests,
            "seconds": self._logged_seconds,
            "pace": self.pace,
            "lengths": self._journal.sync(),
            **evolution.state_dict(),
        }
        write_tensors(self.folder.checkpoint, checkpoint)
        self._saved_generation = generation
        self._export(evolution.champion)
        self._write_status("running")

    def conclude(self, champion: Contender, cause: str | None) -> None:
        """With the closing round's champion. A run with no `cause` to stop was interrupted."""
        if champion is not self.evolution.champion:
            self._draw(self.evolution.pictures(champion, searches=False))
        self._export(champion)
        self._journal.conclude(self.evolution.verdict(champion))
        if cause := self.limit_reached() or cause:
            self._finish(champion, cause)
        self.close(None if cause else KeyboardInterrupt())

    def close(self, error: BaseException | None) -> None:
        was_open, self.is_open = self.is_open, False
        if isinstance(error, Exception):
            self.error = self.error or error
        with suppress(*[OSError] * bool(error)):  # a full disk must not hide its own news
            self._files.close()
        if not was_open or not error or self.folder.read_status().get("state") == "finished":
            return
        if isinstance(error, Exception):
            self._write_status("failed", error=f"{type(error).__name__}: {error}")
        else:
            self._write_status("interrupted")

    def _draw(self, scenes: dict[str, Scene]) -> None:
        images = {tag: encode_png(scene) for tag, scene in scenes.items()}
        self._journal.add_images(images, self.evolution.generation)

    def _export(self, champion: Contender) -> None:
        if champion is not self._exported:
            write_pt(self._subject(champion), self.folder.best)
            self._exported = champion

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        with torch_threads(1):
            self.evolution.load_state_dict(checkpoint)
        self.seconds, self._lengths = checkpoint["seconds"], checkpoint["lengths"]
        self._changes = list(checkpoint["changes"])
        changed = changed_settings(checkpoint["config"], self._config.to_layer())
        if all(key.startswith("stop.") for key in changed):
            self.pace = checkpoint.get("pace", 0.0)
        self.rescored = rescore(self.evolution, checkpoint, self._digests, changed)
        news = {"rescored": self.rescored, "restarted": self.evolution.restart_reason}
        if changed or any(news.values()):
            change = {"after_generation": checkpoint["generation"], "set": changed}
            self._changes.append(change | {key: value for key, value in news.items() if value})

    def _finish(self, champion: Contender, cause: str) -> None:
        run, generation, board = self._config.run, self.evolution.generation, self._journal.board
        trial = Trial(
            self.evolution.hardware.device, run.engine, run.compile, run.validation.episodes
        )
        if isinstance(judge := self.evolution.judge, MatchJudge):
            tests = judge.test(champion)
        else:
            tests = [evaluate_subject(self._subject(champion), trial, self._engines).summary()]
        subject = self._subject(champion, tests)
        write_pt(subject, self.folder.best)
        roles = {one.role: one.origin for one in (subject, *subject.others) if one.role}
        tags = ["fitness/test", *(f"{role}/fitness_test" for role in roles)]
        for tag, test in zip(tags, [tests[0], *tests], strict=False):
            if test["fitness"]["n"]:
                board.add_scalars({tag: test["fitness"]["mean"]}, generation)
        if run.gif:
            gif = encode_gif(record_episode(subject, trial, self._engines), THUMBNAIL)
            board.add_image("champion", gif, generation)
        board.sync()
        details = {"champion": subject.origin} | ({"roles": roles} if roles else {})
        self._write_status("finished", stopped_by=cause, **details)

    def _subject(self, champion: Contender, tests: Sequence[dict[str, Any]] = ()) -> Subject:
        config = self._config
        stamp = {name: self._digests[name] for name in ("rules", "code")}
        scores = [{"test": test} for test in tests] or [{}] * len(config.by_role)
        origins = [
            champion.origin(config.run.seed, config.sign, role, **own, **stamp)
            for role, own in enumerate(scores)
        ]
        return config.subject(str(self.folder.path), champion.genome, origins)

    def _write_status(self, state: str, **details: Any) -> None:
        evolution = self.evolution
        status = {
            "state": state,
            "generation": evolution.generation,
            "steps": evolution.steps,
            "seconds": round(self._logged_seconds, 3),
            "non_finite": evolution.non_finite,
            "engine": evolution.engine.name,
            "engine_reason": evolution.engine.reason,
            "device": str(evolution.engine.device),
            "versions": _versions(),
            "changes": self._changes,
        }
        self.folder.write_status(status | details)


@cache
def _versions() -> dict[str, str]:
    return {"neuroevo": version("neuroevo"), "torch": str(torch.__version__)}
