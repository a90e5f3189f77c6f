"""A short run, a resume and a sweep, which must all come to the same champion."""

from pathlib import Path
from typing import Any

import torch

import neuroevo
from neuroevo.doctor.worker import Checks, Result
from neuroevo.errors import UserError

GENERATIONS = 12


def command_checks(device: str, folder: Path) -> Checks:
    short = f"device={device}", "engine=fused", "validation.episodes=8"

    def start(how: Any, name: str, generations: int, *words: str) -> Any:
        stop = {"generations": generations}
        return how(*short, *words, stop=stop, out=folder / name, progress=False)

    def alike(run: Any, what: str) -> Result:
        if run.status["state"] != "finished":
            raise UserError(f"{what} failed: {run.status.get('error')}")
        if not torch.equal(*(neuroevo.load(one).genome for one in (run, folder / "whole"))):
            raise UserError(f"{what} has another champion than the same run alone and unbroken")
        return f"{what} has the same champion", {}

    def train() -> Result:
        run = start(neuroevo.train, "whole", GENERATIONS)
        return f"{GENERATIONS} generations of snake on {run.status['device']}", {"score": run.score}

    def resume() -> Result:
        half = start(neuroevo.train, "halves", GENERATIONS // 2, "gif=false")
        run = neuroevo.resume(half, stop={"generations": GENERATIONS}, progress=False)
        return alike(run, "a resumed run")

    def sweep() -> Result:
        runs = start(neuroevo.sweep, "sweep", GENERATIONS, "seed=0,1", "gif=false").runs
        return alike(runs[0], "the first run of a sweep")

    return {"train": train, "resume": resume, "sweep": sweep}
