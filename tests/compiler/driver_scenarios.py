"""Trains over the stand-in driver while it fails in one way or another, and notes the outcome."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import torch

import neuroevo
from neuroevo.engines import agreement, hardware
from neuroevo.search import breeding
from tests.compiler.stand_in_driver import INVALID_IMAGE, LAUNCH_FAILED, Driver
from tests.toy_worlds import Darts


def failing(function, nth, error):
    return {"spoil": lambda name, count: error if name == function and count >= nth else 0}


def no_code(device):
    return "this torch cannot run on that GPU (no kernel image is available)"


def no_compiler(*_, **__):
    raise RuntimeError("Failed to find C compiler.")


FAULTS = {
    "none": ({}, nullcontext),
    "build": ({}, lambda: patch("triton.runtime.JITFunction.run", no_compiler)),
    "load": (failing("cuModuleLoadData", 1, INVALID_IMAGE), nullcontext),
    "launch": (failing("cuLaunchKernelEx", 1, LAUNCH_FAILED), nullcontext),
    "result": (failing("cuLaunchKernelEx", 3, "skip"), nullcontext),
    "breeding": (failing("cuModuleLoadData", 2, INVALID_IMAGE), nullcontext),
    "rocm": ({}, lambda: patch.object(torch.version, "hip", "7.0")),
    "old card": ({}, lambda: patch.object(hardware, "_trial_problem", no_code)),
}
TINY = "search=ga search.population=4 policy.hidden=[] episodes=1 validation.episodes=1 gif=false"


def outcome(driver, folder, fault, words):
    options, patching = FAULTS[fault]
    breeding._kernel.cache_clear()
    with driver.installed(int("cuda:1" in words), **options), patching():
        try:
            given = *TINY.split(), "stop.generations=2", *words.split()
            run = neuroevo.train(*given, env=Darts, out=folder, progress=False)
        except neuroevo.UserError as error:
            return {"error": str(error), "left": folder.exists()}
    launches, cards = driver.calls["cuLaunchKernelEx"], sorted(driver.asked_about)
    return run.status | {"score": run.score, "launches": launches, "cards": cards}


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    agreement.MOST_STEPS = 6  # the simulator is slow
    driver, asked = Driver(scratch), json.loads(sys.argv[2])
    results = [outcome(driver, scratch / str(n), *one) for n, one in enumerate(asked)]
    (scratch / "results.json").write_text(json.dumps(results))
