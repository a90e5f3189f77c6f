"""Where a run trains."""

from torch import Tensor

from neuroevo.config.training import Config
from neuroevo.hardware import Engines
from neuroevo.runs.evolution import Evolution


class Venue(Engines):
    """This process. A subclass calls on others too."""

    SHAREABLE = True  # among several runs at once

    def evolution(self, config: Config, start: Tensor | None) -> Evolution:
        return Evolution(config, self, start)
