"""Trains until a limit is reached, logging each generation and saving as it goes."""

import time
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from neuroevo.engines.hardware import torch_threads
from neuroevo.environment_pool import reusing_environments
from neuroevo.lockstep import clock
from neuroevo.rendering.gif import THUMBNAIL, encode_gif
from neuroevo.rendering.painter import encode_png
from neuroevo.rendering.replay import record_episode
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display
from neuroevo.runs.interrupts import Interrupted, uninterrupted
from neuroevo.runs.rescoring import digests_of, rescore
from neuroevo.runs.resuming import changed_settings
from neuroevo.runs.selection import Contender
from neuroevo.runs.venue import Venue
from neuroevo.schema import flatten
from neuroevo.storage import write_tensors, write_yaml
from neuroevo.store.folder import RunFolder
from neuroevo.store.journal import Journal, require_logs
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import Trial, evaluate_subject
from neuroevo.subjects.exports import write_pt

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_SHARE = 0.02  # of the run's own time, where saving is slow or many runs share a process
OVERTIME_SHARE = 0.05  # of stop.seconds; a generation that would end later is not begun


class Training:
    """Building one compiles and writes nothing. `run` needs the folder's lock."""

    def __init__(
        self,
        config: Config,
        venue: Venue,
        start: Tensor | None = None,
        checkpoint: dict[str, Any] | None = None,
    ) -> None:
        self._venue = venue
        self._evolution = evolution = venue.evolution(config, start)
        # A resumed run keeps its kernel, but not a fallback whose cause may have gone.
        if evolution.engine.name == evolution.judge.name == "fused":
            config = replace(config, run=replace(config.run, engine="fused"))
        self._config = config
        self._digests = digests_of(config)
        self._seconds = 0.0
        self._lengths: dict[str, Any] = {"champions": 0, "events": {}}
        self._changes: list[dict[str, Any]] = []
        self._saved_generation = 0
        self._exported: Contender | None = None
        self.rescored: dict[str, Any] | None = None  # why and how, if the stored scores were stale
        if checkpoint:
            self._restore(checkpoint)

    @reusing_environments()
    def run(self, folder: RunFolder, display: Display) -> None:
        self._folder, layer = folder, self._config.to_layer()
        # A sweep must stop too, even if this run finishes.
        with uninterrupted(display.note_signal) as signals:
            generation = self._evolution.generation
            require_logs(folder, self._lengths, generation)
            if self.rescored:
                display.note_rescoring(folder, self.rescored)
            for finding in self._evolution.findings:
                display.note(f"check: {finding}")
            write_yaml(folder.config, layer)
            self._journal = Journal(folder, self._lengths, generation, flatten(layer))
            try:
                with self._journal:
                    self._write_status("running")
                    self._train(display, signals)
            except KeyboardInterrupt:
                if folder.read_status().get("state") != "finished":
                    self._write_status("interrupted")
                raise
            except Exception as error:
                self._write_status("failed", error=f"{type(error).__name__}: {error}")
                raise

    def _train(self, display: Display, signals: list[int]) -> None:
        totals = self._evolution.steps, self._seconds
        with display.progress(self._config, self._evolution.engine, *totals), torch_threads(1):
            self._evolve(display, signals)
            self._save()
            champion = self._closing_round()
        self._export(champion)
        self._journal.conclude(champion.fitness)
        if not self._limit_reached():
            raise Interrupted(signals[0])
        self._finish(champion)

    def _closing_round(self) -> Contender:
        try:
            return self._evolution.final_champion()
        except Exception:
            assert self._evolution.selection.champion
            self._export(self._evolution.selection.champion)
            raise

    def _evolve(self, display: Display, signals: list[int]) -> None:
        evolution = self._evolution
        zero = clock() - self._seconds
        # A save is due by the wall clock, once the run's own clock has paid for the last one.
        due, paid = time.monotonic() + CHECKPOINT_SECONDS, 0.0
        while not self._limit_reached():
            row, leader = evolution.advance()
            row["seconds"] = self._seconds = clock() - zero
            self._journal.add(row, leader)
            self._journal.add_population(evolution.generation, *evolution.scored)
            display.update(row)
            if signals:
                break
            if self._seconds >= paid and (began := time.monotonic()) >= due:
                self._save()
                assert evolution.selection.champion
                self._export(evolution.selection.champion)
                self._write_status("running")
                due = began + CHECKPOINT_SECONDS
                paid = self._seconds + (time.monotonic() - began) / CHECKPOINT_SHARE

    def _limit_reached(self) -> str | None:
        stop, champion = self._config.run.stop, self._evolution.selection.champion
        if champion is None:
            return None
        if stop.generations is not None and self._evolution.generation >= stop.generations:
            return "stop.generations"
        if stop.fitness is not None and champion.fitness >= stop.fitness:
            return "stop.fitness"
        if stop.seconds is not None:
            next_end = self._seconds + self._evolution.pace
            if self._seconds >= stop.seconds or next_end > (1 + OVERTIME_SHARE) * stop.seconds:
                return "stop.seconds"
        return None

    def _save(self) -> None:
        """The logs reach the disk first, so a checkpoint never counts a row that is not there."""
        generation = self._evolution.generation
        if generation != self._saved_generation:
            scenes = self._evolution.pictures().items()
            self._journal.add_images({tag: encode_png(one) for tag, one in scenes}, generation)
        checkpoint = {
            "config": self._config.to_layer(),
            "changes": self._changes,
            **self._digests,
            "seconds": self._seconds,
            "pace": self._evolution.pace,
            "lengths": self._journal.sync(),
            **self._evolution.state_dict(),
        }
        write_tensors(self._folder.checkpoint, checkpoint)
        self._saved_generation = generation

    def _export(self, champion: Contender) -> None:
        if champion is not self._exported:
            write_pt(self._subject(champion), self._folder.best)
            self._exported = champion

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        self._evolution.load_state_dict(checkpoint)
        self._seconds, self._lengths = checkpoint["seconds"], checkpoint["lengths"]
        self._saved_generation = checkpoint["generation"]
        self._changes = list(checkpoint["changes"])
        changed = changed_settings(checkpoint["config"], self._config.to_layer())
        if all(key.startswith("stop.") for key in changed):
            self._evolution.pace = checkpoint.get("pace", 0.0)
        self.rescored = rescore(self._evolution, checkpoint, self._digests, changed)
        if changed or self.rescored:
            change = {"after_generation": checkpoint["generation"], "set": changed}
            self._changes.append(change | ({"rescored": self.rescored} if self.rescored else {}))

    def _finish(self, champion: Contender) -> None:
        run, generation, board = self._config.run, self._evolution.generation, self._journal.board
        trial = Trial(
            self._evolution.hardware.device, run.engine, run.compile, run.validation.episodes
        )
        test = evaluate_subject(self._subject(champion), trial, self._venue).summary()
        subject = self._subject(champion, test=test)
        write_pt(subject, self._folder.best)
        if test["fitness"]["n"]:
            board.add_scalars({"fitness/test": test["fitness"]["mean"]}, generation)
        if run.gif:
            gif = encode_gif(record_episode(subject, trial, self._venue), THUMBNAIL)
            board.add_image("champion", gif, generation)
        board.sync()
        self._write_status("finished", stopped_by=self._limit_reached(), champion=subject.origin)

    def _subject(self, champion: Contender, **scores: Any) -> Subject:
        config = self._config
        stamp = {name: self._digests[name] for name in ("rules", "code")}
        origin = champion.origin(config.run.seed, **scores, **stamp)
        return Subject(str(self._folder.path), config.names, config.policy, champion.genome, origin)

    def _write_status(self, state: str, **details: Any) -> None:
        evolution = self._evolution
        status = {
            "state": state,
            "generation": evolution.generation,
            "steps": evolution.steps,
            "seconds": round(self._seconds, 3),
            "non_finite": evolution.non_finite,
            "engine": evolution.engine.name,
            "engine_reason": evolution.engine.reason,
            "device": str(evolution.engine.device),
            "versions": _versions(),
            "changes": self._changes,
        }
        self._folder.write_status(status | details)


@cache
def _versions() -> dict[str, str]:
    return {"neuroevo": version("neuroevo"), "torch": str(torch.__version__)}
