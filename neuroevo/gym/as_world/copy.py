"""One live Gymnasium environment, and the state from which it can be made again."""

import reprlib
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.gym.as_world.actions import decoder
from neuroevo.gym.as_world.observations import to_inputs

RETURNS = {
    "reset": "(observation, info)",
    "step": "(observation, reward, terminated, truncated, info)",
}


class GymState(NamedTuple):
    """An environment's own state cannot be read, so its seed and its actions stand for it."""

    seed: Tensor
    actions: Tensor  # the network's outputs, `[max_steps, outputs]`, of which `steps` count
    steps: Tensor
    observation: Tensor
    score: Tensor
    terminated: Tensor
    over: Tensor


class Figures(NamedTuple):
    """The fields of a `GymState` that follow from its seed and its actions."""

    steps: int
    observation: np.ndarray
    score: float
    terminated: bool
    over: bool


def as_tensors(rows: list[Figures], device: torch.device) -> dict[str, Tensor]:
    dtypes = torch.int32, torch.float32, torch.float32, torch.bool, torch.bool
    columns = zip(Figures._fields, zip(*rows, strict=True), dtypes, strict=True)
    return {name: torch.from_numpy(np.array(x)).to(device, dtype) for name, x, dtype in columns}


class Copy:
    """It takes what Gymnasium's checker only warns about, and names any other fault."""

    now: Figures

    def __init__(self, env: gymnasium.Env, name: str, largest_bound: float | None) -> None:
        self._env, self._name = env, name
        self._seen, self._decode = env.observation_space, decoder(env.action_space, largest_bound)

    def reach(self, seed: int, actions: Any = ()) -> Figures:
        """Plays these outputs from this seed."""
        result = self._call("reset", seed=seed)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise self._fault(f"reset must return {RETURNS['reset']}, not {_shown(result)}")
        self.now = Figures(0, self._inputs("reset", result[0]), 0.0, False, False)
        for outputs in actions:
            self.step(outputs, bool(np.isnan(outputs).any()))
        return self.now

    def step(self, outputs: np.ndarray, has_nan: bool) -> Figures:
        steps, score = self.now.steps + 1, self.now.score
        if has_nan:  # many simulators raise on it; the genome ranks last instead
            self.now = self.now._replace(steps=steps, score=np.nan, over=True)
            return self.now
        observation, reward, terminated, truncated, _ = self._call("step", self._decode(outputs))
        score += self._number("reward", reward)
        ended = self._flag("terminated", terminated)
        over = ended or self._flag("truncated", truncated)
        self.now = Figures(steps, self._inputs("step", observation), score, ended, over)
        return self.now

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return getattr(self._env, method)(*arguments, **keywords)
        except MemoryError:
            raise
        except Exception as error:  # an environment can raise anything
            last = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
            if "unpack" in str(error) and last.is_relative_to(Path(gymnasium.__file__).parent):
                raise self._fault(f"{method} must return {RETURNS[method]}: {error}") from error
            raise self._fault(f"{method} raised {describe_error(error)}") from error

    def _inputs(self, method: str, observation: Any) -> np.ndarray:
        try:
            return to_inputs(self._seen, observation)
        except (TypeError, ValueError, LookupError, RuntimeError, OverflowError) as error:
            raise self._fault(
                f"{method} must return {RETURNS[method]} with an observation of the space "
                f"{self._seen}, not {_shown(observation)}"
            ) from error

    def _number(self, what: str, value: Any) -> float:
        try:
            if isinstance(value, np.ndarray | list | tuple):
                value = np.asarray(value).item()
            return float(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise self._fault(f"step's {what} must be one number, not {_shown(value)}") from error

    def _flag(self, what: str, value: Any) -> bool:
        return value is not None and value is not False and self._number(what, value) != 0

    def _fault(self, problem: str) -> UserError:
        return UserError(" ".join(f"{self._name}: {problem.rstrip('.')}.".split()))


def describe_error(error: Exception) -> str:
    """On one line, with the last place in it that is in neither a library nor neuroevo."""
    while type(error.__cause__) is type(error):  # gymnasium.make raises a constructor's anew
        error = error.__cause__
    ours = Path(__file__).parents[1]
    places = [
        f" at {frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(ours)
        and not Path(frame.filename).is_relative_to(Path(traceback.__file__).parent)
        and "site-packages" not in frame.filename
    ]
    return " ".join(f"{type(error).__name__}{''.join(places[-1:])}: {error}".split())


def _shown(value: Any) -> str:
    if getattr(value, "shape", None):
        return f"an array of shape {tuple(value.shape)}, {reprlib.repr(value.tolist())}"
    return reprlib.repr(value)
