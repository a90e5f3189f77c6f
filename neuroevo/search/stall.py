"""Tells a search that has stalled early, while a fresh start still costs little."""

from typing import Any

import numpy as np

LEAST_GAIN = 0.08  # from the third quarter to the last, as a share of the rise since the start


class StallCheck:
    """Looks once, `generations` after each start. A plateau that comes later may be the top."""

    def __init__(self, generations: int | None) -> None:
        self._generations = generations
        self._means: list[float] = []  # each generation's mean score, up to the check
        self._passed = False

    @property
    def has_stalled(self) -> bool:
        if not self._generations or len(self._means) < self._generations:
            return False
        quarter = self._generations // 4
        before, last = np.reshape(self._means[-2 * quarter :], (2, quarter)).mean(1)
        return bool(last - before <= LEAST_GAIN * abs(last - self._means[0]))

    def observe(self, scores: np.ndarray) -> None:
        """Takes a generation's scores, which are finite."""
        if self._generations and not self._passed:
            self._means.append(float(scores.mean(dtype=np.float64)))
            if len(self._means) >= self._generations and not self.has_stalled:
                self.skip()

    def skip(self) -> None:
        """Lets this start go on, whatever it scores."""
        self._means, self._passed = [], True

    def state_dict(self) -> dict[str, Any]:
        return {"stall": list(self._means)} if self._generations and not self._passed else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._means, self._passed = list(state.get("stall", ())), "stall" not in state
