"""Tells a search that climbs slowly, while a second start still costs little."""

from typing import Any

import numpy as np

# From the third quarter to the last, as a share of the rise since the start. A steady climb: 29%.
LEAST_GAIN = 0.22


class StallCheck:
    """Looks once, `generations` after a start. A plateau that comes later may be the top."""

    def __init__(self, generations: int | None) -> None:
        self._generations = generations
        self._means: list[float] = []  # each generation's mean score, up to the check
        self._passed = False

    @property
    def is_due(self) -> bool:
        return self._generations is not None and len(self._means) >= self._generations

    @property
    def level(self) -> float:
        """The mean score over the last quarter."""
        return self._quarter(0)

    @property
    def has_stalled(self) -> bool:
        gain = self.level - self._quarter(1)
        return gain <= LEAST_GAIN * abs(self.level - self._means[0])

    def observe(self, scores: np.ndarray) -> None:
        """Takes a generation's scores, which are finite."""
        if self._generations and not self._passed:
            self._means.append(float(scores.mean(dtype=np.float64)))

    def skip(self) -> None:
        """Lets this start go on, whatever it scores."""
        self._means, self._passed = [], True

    def state_dict(self) -> dict[str, Any]:
        return {"stall": list(self._means)} if self._generations and not self._passed else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._means, self._passed = list(state.get("stall", ())), "stall" not in state

    def _quarter(self, back: int) -> float:
        length = len(self._means) // 4
        end = len(self._means) - back * length
        return float(np.mean(self._means[end - length : end]))
