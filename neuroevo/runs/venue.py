"""Where a run trains."""

from torch import Tensor

from neuroevo import lockstep
from neuroevo.config.training import Config
from neuroevo.hardware import Engines
from neuroevo.runs.evolution import Evolution


class Venue(Engines):
    """This process. A subclass calls on others too."""

    SHAREABLE = True  # among several runs at once

    def clock(self) -> float:
        """The seconds that count towards a run, from an arbitrary zero."""
        return lockstep.clock()

    def evolution(self, config: Config, start: Tensor | None) -> Evolution:
        return Evolution(config, self, start)
