"""Which episodes are played: three streams that share none."""

from enum import IntEnum
from functools import lru_cache

import torch
from torch import Tensor

from envs_torch import random


class Stream(IntEnum):
    TRAINING = 0
    VALIDATION = 1  # chooses champions
    TEST = 2  # seen by neither training nor selection


def episode_keys(seed: int | list[int], stream: Stream, count: int, generation: int = 0) -> Tensor:
    """The keys of a stream's first episodes, a row for each seed. None depends on `count`."""
    roots = (
        [[_root(one, stream)] for one in seed] if isinstance(seed, list) else _root(seed, stream)
    )
    return random.fold(random.fold(torch.tensor(roots), generation), torch.arange(count))


@lru_cache(maxsize=1024)
def _root(seed: int, stream: Stream) -> int:
    return int(random.fold(random.seed_key(seed), stream))
