"""Where a run trains."""

import time

from torch import Tensor

from neuroevo.config.training import Config
from neuroevo.hardware import Engines
from neuroevo.runs.evolution import Evolution


class Venue(Engines):
    """This process, all to itself. Subclasses share it with other runs, or call on others."""

    SHAREABLE = True  # among several runs at once

    def clock(self) -> float:
        """The seconds that count towards a run, from an arbitrary zero."""
        return time.perf_counter()

    def evolution(self, config: Config, start: Tensor | None) -> Evolution:
        return Evolution(config, self, start)
