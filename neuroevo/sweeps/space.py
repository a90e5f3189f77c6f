"""The keys that a sweeper searches, with ranges that hold what they would in a grid."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import RangeSweep

from neuroevo.config import overrides as grammar
from neuroevo.errors import UserError


class Space:
    """`words` are for the sweeper, and `read` takes what it drew from them."""

    def __init__(self, overrides: Sequence[str]) -> None:
        self.words: list[str] = []
        self._stepped: dict[str, Sequence[float]] = {}
        for word in overrides:
            key, sweep = grammar.key_of(word), OverridesParser.create().parse_override(word).value()
            if isinstance(sweep, RangeSweep):
                values = self._stepped[key] = _values(word, sweep)
                low, high = sorted((values[0], values[-1]))
                word = f"{key}=range({low},{high},{abs(sweep.step)})"  # Optuna includes the end
            self.words.append(word.lstrip("+"))

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(map(grammar.key_of, self.words)))

    def read(self, drawn: Sequence[str]) -> dict[str, Any]:
        values = grammar.parse(drawn)
        for key, steps in self._stepped.items():
            if isinstance(value := values[key], float):  # whose steps drift
                values[key] = steps[min(range(len(steps)), key=lambda n: abs(steps[n] - value))]
        return values


def is_searched(word: str) -> bool:
    """Seeds are repeats: a search among them would only find a lucky one."""
    return grammar.key_of(word) not in ("seed", "out", "init") and grammar.is_sweep(word)


def _values(word: str, sweep: Any) -> Sequence[float]:
    bounds = sweep.start, sweep.stop, sweep.step
    if not all(isinstance(bound, int) for bound in bounds):
        key = grammar.key_of(word)
        return sorted(job[key] for job in grammar.parse_sweep([word])[0])
    if not (sweep.step and range(*bounds)):  # it may hold more values than a grid can
        raise UserError(f"{word} holds no value.")
    return range(*bounds)
