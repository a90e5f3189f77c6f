"""Worlds whose rules are no torch code."""

from abc import abstractmethod

from envs_torch.world import State, World
from neuroevo.engines.game import Game, Runner


class ExternalWorld(World[State]):
    """Its `step` can be neither vectorised nor compiled, so it plays its batches itself."""

    @abstractmethod
    def runner(self, game: Game) -> Runner: ...
