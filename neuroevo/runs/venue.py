"""Where a run trains."""

from torch import Tensor

from neuroevo.engines.hardware import Engines
from neuroevo.runs.config import Config
from neuroevo.runs.evolution import Evolution


class Venue(Engines):
    """This process. A subclass calls on others too."""

    SHAREABLE = True  # among several runs at once

    def evolution(self, config: Config, start: Tensor | None) -> Evolution:
        return Evolution(config, self, start)
