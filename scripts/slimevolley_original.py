"""Imports David Ha's slimevolleygym, whose rules run without the `gym` and `cv2` that it names.

pip install --no-deps slimevolleygym==0.1.0
"""

import importlib
import sys
from types import ModuleType
from unittest.mock import MagicMock, patch

import numpy as np


def import_original() -> ModuleType:
    """`slimevolleygym.slimevolley`, unchanged. The stand-ins are gone from `sys.modules` after."""
    gym = MagicMock(Env=object, Wrapper=object, RewardWrapper=object)
    gym.utils.seeding.np_random = lambda seed: (np.random.RandomState(seed), seed)
    stand_ins = {
        "gym": gym,
        "gym.utils": gym.utils,
        "gym.envs.registration": gym.envs.registration,
        "cv2": MagicMock(),
    }
    with patch.dict(sys.modules, stand_ins), np.printoptions():  # which it would change
        return importlib.import_module("slimevolleygym.slimevolley")
