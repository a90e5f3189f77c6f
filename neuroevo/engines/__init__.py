"""Engines turn genomes into scores."""

from neuroevo.compiler.errors import FusionError, KernelMismatchError, TargetError
from neuroevo.engines.engine import Engine, EngineName, Episodes
from neuroevo.engines.episodes import Stream, episode_keys
from neuroevo.engines.game import Progress, Scores

__all__ = [
    "Engine",
    "EngineName",
    "Episodes",
    "FusionError",
    "KernelMismatchError",
    "Progress",
    "Scores",
    "Stream",
    "TargetError",
    "episode_keys",
]
