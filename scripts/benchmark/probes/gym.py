"""Training under `env=gym`, beside a loop that only steps the same environment."""

import os
import tempfile
import time
from pathlib import Path

import gymnasium
import torch

import neuroevo
from scripts.benchmark.jobs import Reading
from scripts.benchmark.probes.timing import Read


def beside_bare(device: str, id: str, seconds: float, words: str = "") -> Read:
    def read() -> Reading:
        return {"bare": _bare_rate(id, seconds / 4), **_training(id, seconds, words.split())}

    return read


def _bare_rate(id: str, seconds: float) -> float:
    """Steps a CPU second, with random actions that were drawn beforehand."""
    with gymnasium.make(id, disable_env_checker=True) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(1000)]
        began, steps = time.process_time(), 0
        while (spent := time.process_time() - began) < seconds:
            for action in actions:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()
            steps += len(actions)
    return steps / spent


def _training(id: str, seconds: float, words: list[str]) -> Reading:
    """Whole generations after the first. Validation's steps count as cost, and not as steps."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"env.id": id, "stop.seconds": seconds, "gif": False, "out": Path(folder, "run")}
        marks, ended = [], _workers_seconds()
        for generation in neuroevo.evolve("env=gym", *words, **settings):
            marks.append((time.process_time(), time.perf_counter()))
            last = generation
        totals = last.run.history["steps"]
    steps, (cpu, wall) = totals[-1] - totals[0], zip(*marks, strict=True)
    # A worker's time is known once it has ended, so its part in the closing test counts too.
    spent = cpu[-1] - cpu[0] + _workers_seconds() - ended
    return {
        "per_cpu_second": steps / spent,
        "per_second": steps / (wall[-1] - wall[0]),
        "cores": torch.get_num_threads(),
    }


def _workers_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
