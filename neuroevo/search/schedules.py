"""How the genetic algorithm's mutation rate changes as a run goes on."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from numpy.random import Generator

if TYPE_CHECKING:
    from neuroevo.search.ga import GA

ScheduleName = Literal["constant", "decay", "self_adaptive", "shake_up"]


class Constant:
    """Each schedule multiplies `mutation_rate`, so a rate changed on resuming takes effect.

    `state` starts empty, also where a run resumes with a schedule that it did not have.
    """

    def __init__(self, settings: "GA", genes: int) -> None:
        self._settings, self._genes = settings, genes
        self.state: dict[str, Any] = {}
        self.rate = settings.mutation_rate  # the latest children's, on average

    def rates(self, sources: np.ndarray, elites: int, chance: Generator) -> float | np.ndarray:
        """The children's rate, or each one's. `sources` are the elites, then the first parents."""
        self.rate = min(1.0, self._settings.mutation_rate * self._factor())
        return self.rate

    def observe(self, fitness: np.ndarray) -> None:
        """Takes note of a generation's scores."""

    def _factor(self) -> float:
        return 1.0


class Decay(Constant):
    """Halves the distance to a floor every so many generations."""

    def observe(self, fitness: np.ndarray) -> None:
        self.state["age"] = self.state.get("age", 0) + 1

    def _factor(self) -> float:
        floor, half_life = self._settings.decay_floor, self._settings.decay_half_life
        return floor + (1 - floor) * 0.5 ** (self.state.get("age", 0) / half_life)


class ShakeUp(Constant):
    """Raises the rate for a few generations whenever the best score has stood still."""

    def observe(self, fitness: np.ndarray) -> None:
        best, settings = float(fitness.max()), self._settings
        stalled = self.state.get("stalled", 0) + 1
        if stalled >= settings.shake_patience + settings.shake_length:
            self.state = {}  # the record goes too, since it may have been luck
        elif stalled <= settings.shake_patience and best > self.state.get("record", -math.inf):
            self.state = {"record": best}
        else:
            self.state["stalled"] = stalled

    def _factor(self) -> float:
        shaking = self.state.get("stalled", 0) >= self._settings.shake_patience
        return self._settings.shake_factor if shaking else 1.0


class SelfAdaptive(Constant):
    """Each genome carries a rate, which its children inherit with log-normal noise (Bäck 1992)."""

    def rates(self, sources: np.ndarray, elites: int, chance: Generator) -> float | np.ndarray:
        base, known = self._settings.mutation_rate, self.state.get("factors")
        factors = np.ones(len(sources)) if known is None else known.numpy()[sources]
        factors[elites:] *= chance.lognormal(0, self._settings.adaptation, len(sources) - elites)
        if base:  # below one gene a child, selection would favour those who never change
            factors = factors.clip(min(1, 1 / (self._genes * base)), 1 / base)
        else:
            factors.fill(1)
        self.state["factors"] = torch.from_numpy(factors)
        rates = np.minimum(base * factors[elites:], 1)
        self.rate = float(rates.mean())
        return rates


SCHEDULES: dict[ScheduleName, type[Constant]] = {
    "constant": Constant,
    "decay": Decay,
    "self_adaptive": SelfAdaptive,
    "shake_up": ShakeUp,
}
