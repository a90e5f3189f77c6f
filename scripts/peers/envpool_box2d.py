"""EnvPool's Box2D tasks on one thread, with a network acting for all of a pool at once."""

from collections.abc import Callable

import envpool
import numpy as np
import torch

from neuroevo.subjects import Subject


def player(task: str, subject: Subject, environments: int, steps: int) -> Callable[[], int]:
    """Plays `steps` more in each environment, and gives their number. Its episodes start anew."""
    pool = envpool.make_gymnasium(task, num_envs=environments, num_threads=1, seed=0)
    network, seen = subject.module(), pool.reset()[0]
    chooses = hasattr(pool.action_space, "n")

    def play() -> int:
        nonlocal seen
        for _ in range(steps):
            with torch.inference_mode():
                outputs = network(torch.from_numpy(seen)).numpy()
            seen = pool.step(outputs.argmax(-1).astype(np.int32) if chooses else outputs)[0]
        return environments * steps

    return play
