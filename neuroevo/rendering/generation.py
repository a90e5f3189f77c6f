"""Many genomes in the same episode, and what each of them would show alone."""

from functools import lru_cache

import torch
from torch import Tensor

from neuroevo.engines import Engine
from neuroevo.rendering.flat import FlatScene, flat_scene
from neuroevo.rendering.replay import Recording

KEPT_SCENES = 64


class Generation:
    """Each member plays the last episode of `keys` to its end, as it would be evaluated.

    Where the genomes are a seating's, `seat` is the player whose fitness counts.
    """

    def __init__(
        self, engine: Engine, genomes: Tensor, keys: Tensor, seat: int | None = None
    ) -> None:
        self.recording = Recording(engine, genomes, keys)
        self.recording.run_on()
        scores = self.recording.scores()
        each = scores.fitness.reshape(len(genomes), -1)
        fitness = each.mean(1) if seat is None else each[:, seat]
        ranked = fitness.nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        self.fitness: list[float] = fitness.tolist()
        self.ends: list[int] = scores.steps.flatten().tolist()
        self.ranking: list[int] = ranked.argsort(descending=True, stable=True).tolist()
        self.leader, self.steps = self.ranking[0], max(self.ends)
        self._scene = lru_cache(KEPT_SCENES)(self._draw)

    def __len__(self) -> int:
        return len(self.ends)

    def running(self, step: int) -> list[int]:
        """The best first. A member counts up to its last step."""
        return [member for member in self.ranking if self.ends[member] >= step]

    def scene(self, member: int, step: int) -> FlatScene:
        """After its end, a member's scene stays as it was."""
        return self._scene(member, min(step, self.ends[member]))

    def _draw(self, member: int, step: int) -> FlatScene:
        # All that have ended are read from one moment, which spares playing up to each end.
        at = self.steps if step == self.ends[member] else step
        return flat_scene(self.recording.game.world.scene(self.recording.state(at, member)))
