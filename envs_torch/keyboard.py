"""How a person plays a world."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

ARROWS = {"ArrowRight": (1, 0), "ArrowUp": (0, -1), "ArrowLeft": (-1, 0), "ArrowDown": (0, 1)}


@dataclass(frozen=True)
class Controls:
    """Keys have a browser's names: `ArrowUp`, `Space`, or a lower-case letter.

    Under `tap`, the clock runs and each press counts for one step. Under `hold`, the clock runs and
    a key counts for as long as it is down. Under `turns`, the world waits for each press.

    Where subjects meet, `action` gives one agent's action, and a subject plays the other agents.
    """

    keys: Mapping[str, str]  # what each key does, in a word or two
    action: Callable[[Any, Collection[str]], Any]  # from a state and the keys; plain Python
    mode: Literal["tap", "hold", "turns"] = "hold"
    steps_per_second: float | None = None  # if a person needs another pace than the scene's
    agent: int = 0  # the one that a person plays there
    fused: bool = False  # compile a lone person's step, if eager torch is too slow for the pace
