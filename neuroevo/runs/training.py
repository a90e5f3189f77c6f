"""Trains until a limit is reached, logging each generation and saving as it goes."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from neuroevo.config.schema import flatten
from neuroevo.config.training import Config
from neuroevo.evaluation import Trial, evaluate_subject
from neuroevo.exports import write_pt
from neuroevo.hardware import torch_threads
from neuroevo.rendering.gif import THUMBNAIL, encode_gif
from neuroevo.rendering.replay import record_episode
from neuroevo.runs.board import Board
from neuroevo.runs.display import Display
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.interrupts import Interrupted, deferred_signals
from neuroevo.runs.logs import ChampionsLog, MetricsLog
from neuroevo.runs.selection import Contender
from neuroevo.runs.venue import Venue
from neuroevo.storage import write_tensors, write_yaml
from neuroevo.subjects import Subject

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_SHARE = 0.02  # of the time, where a large population makes saving slow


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
        if evolution.engine.name == evolution.judge.name:  # so that a resumed run keeps it
            chosen: Any = evolution.engine.name
            config = replace(config, run=replace(config.run, engine=chosen))
        self._config = config
        self._seconds = 0.0
        self._lengths: dict[str, Any] = {"champions": 0, "events": {}}
        self._changes: list[dict[str, Any]] = []
        if checkpoint:
            self._restore(checkpoint)

    def run(self, folder: RunFolder, display: Display) -> None:
        self._folder = folder
        write_yaml(folder.config, self._config.to_layer())
        try:
            with ExitStack() as stack:
                self._open_logs(stack)
                signals = stack.enter_context(deferred_signals())
                self._write_status("running")
                totals = self._evolution.steps, self._seconds
                progress = display.progress(self._config, self._evolution.engine, *totals)
                with progress, torch_threads(1):
                    self._evolve(display, signals)
                    self._save()
                    champion = self._evolution.final_champion()
                write_pt(self._subject(champion), folder.best)
                if not self._limit_reached():
                    raise Interrupted(signals[0])
                self._finish(champion)
                if signals:  # the sweep that this run may belong to must stop too
                    raise Interrupted(signals[0])
        except KeyboardInterrupt:
            if folder.read_status().get("state") != "finished":
                self._write_status("interrupted")
            raise
        except Exception as error:
            self._write_status("failed", error=f"{type(error).__name__}: {error}")
            raise

    def _evolve(self, display: Display, signals: list[int]) -> None:
        evolution = self._evolution
        zero = self._venue.clock() - self._seconds
        next_save = 0.0
        while not self._limit_reached():
            steps_before, seconds_before = evolution.steps, self._seconds
            row, leader = evolution.advance()
            row["seconds"] = self._seconds = self._venue.clock() - zero
            speed = (evolution.steps - steps_before) / (self._seconds - seconds_before)
            self._metrics.add(row)
            self._champions.add(leader)
            self._board.add(row, speed)
            display.update(row)
            if signals:
                break
            if self._seconds >= next_save:
                began = time.perf_counter()
                self._save()
                took = time.perf_counter() - began
                next_save = self._seconds + max(CHECKPOINT_SECONDS, took / CHECKPOINT_SHARE)

    def _limit_reached(self) -> str | None:
        stop, champion = self._config.run.stop, self._evolution.selection.champion
        if champion is None:
            return None
        totals = {
            "generations": self._evolution.generation,
            "fitness": champion.fitness,
            "seconds": self._seconds,
        }
        for name, total in totals.items():
            if getattr(stop, name) is not None and total >= getattr(stop, name):
                return f"stop.{name}"
        return None

    def _open_logs(self, stack: ExitStack) -> None:
        folder, lengths, generation = self._folder, self._lengths, self._evolution.generation
        self._metrics = stack.enter_context(closing(MetricsLog(folder.metrics, generation)))
        champions = ChampionsLog(folder.champions, lengths["champions"])
        self._champions = stack.enter_context(closing(champions))
        board = Board(folder, lengths["events"], generation, flatten(self._config.to_layer()))
        self._board = stack.enter_context(closing(board))

    def _save(self) -> None:
        """The logs reach the disk first, so a checkpoint never counts a row that is not there."""
        self._board.add_scenes(self._evolution.pictures(), self._evolution.generation)
        self._metrics.sync()
        checkpoint = {
            "config": self._config.to_layer(),
            "changes": self._changes,
            "seconds": self._seconds,
            "lengths": {"champions": self._champions.sync(), "events": self._board.lengths()},
            **self._evolution.state_dict(),
        }
        write_tensors(self._folder.checkpoint, checkpoint)
        assert self._evolution.selection.champion
        write_pt(self._subject(self._evolution.selection.champion), self._folder.best)
        self._write_status("running")

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        self._evolution.load_state_dict(checkpoint)
        self._seconds, self._lengths = checkpoint["seconds"], checkpoint["lengths"]
        self._changes = list(checkpoint["changes"])
        before, now = flatten(checkpoint["config"]), flatten(self._config.to_layer())
        changed = {key: value for key, value in now.items() if before.get(key) != value}
        if changed:
            self._changes.append({"after_generation": checkpoint["generation"], "set": changed})
        selection = self._evolution.selection
        if selection.champion and any(key.startswith(("env.", "validation.")) for key in changed):
            [selection.champion], _ = selection.validate([selection.champion])

    def _finish(self, champion: Contender) -> None:
        run, generation = self._config.run, self._evolution.generation
        trial = Trial(run.device, run.engine, run.compile, run.validation.episodes)
        test = evaluate_subject(self._subject(champion), trial, self._venue).summary()
        subject = self._subject(champion, test=test)
        write_pt(subject, self._folder.best)
        if test["fitness"]["n"]:
            self._board.add_scalars({"fitness/test": test["fitness"]["mean"]}, generation)
        if run.gif:
            gif = encode_gif(record_episode(subject, trial, self._venue), THUMBNAIL)
            self._board.add_image("champion", gif, generation)
        self._board.sync()
        self._write_status("finished", stopped_by=self._limit_reached(), champion=subject.origin)

    def _subject(self, champion: Contender, **scores: Any) -> Subject:
        config = self._config
        origin = champion.origin(config.run.seed, **scores)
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
            "device": str(evolution.engine.device),
            "versions": {"neuroevo": version("neuroevo"), "torch": str(torch.__version__)},
            "changes": self._changes,
        }
        self._folder.write_status(status | details)
