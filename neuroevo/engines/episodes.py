"""Which episodes are played: three streams that share none."""

from enum import IntEnum

import torch
from torch import Tensor

from envs_torch import random


class Stream(IntEnum):
    TRAINING = 0
    VALIDATION = 1  # chooses champions
    TEST = 2  # seen by neither training nor selection


def episode_keys(seed: int, stream: Stream, count: int, generation: int = 0) -> Tensor:
    """The keys of a stream's first `count` episodes. None depends on `count`."""
    key = random.fold(random.fold(random.seed_key(seed), stream), generation)
    return random.fold(key, torch.arange(count))
