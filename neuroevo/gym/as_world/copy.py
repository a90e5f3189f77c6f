"""One live Gymnasium environment, and the state from which it can be made again."""

import reprlib
import traceback
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.gym.as_world.actions import decoder
from neuroevo.gym.as_world.observations import quick_writer, to_inputs

NUMBERS = frozenset({float, int, np.float32, np.float64})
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

    steps: int
    observation: np.ndarray  # as a network's inputs; each step overwrites it
    score: float
    terminated: bool
    over: bool

    def __init__(self, env: gymnasium.Env, name: str, largest_bound: float | None) -> None:
        self.env, self._name = env, name
        self._seen, self.decode = env.observation_space, decoder(env.action_space, largest_bound)
        # Those check a choice sooner if it is NumPy's integer. Others may need Python's.
        self.is_gymnasiums = type(env.unwrapped).__module__.startswith("gymnasium.envs.")
        self.observe_into(np.zeros(flatdim(self._seen), np.float32))

    def observe_into(self, inputs: np.ndarray) -> None:
        self.observation, self._write = inputs, quick_writer(self._seen, inputs)

    @property
    def now(self) -> Figures:
        return Figures(self.steps, self.observation.copy(), self.score, self.terminated, self.over)

    def reach(self, seed: int, actions: Any = ()) -> None:
        """Plays these outputs from this seed."""
        try:
            result = self.env.reset(seed=seed)
        except Exception as error:  # an environment can raise anything
            self._blame("reset", error)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise self._fault(f"reset must return {RETURNS['reset']}, not {_shown(result)}")
        try:
            self._write(result[0])
        except Exception:
            self.observation[...] = self._inputs("reset", result[0])
        self.steps, self.score, self.terminated, self.over = 0, 0.0, False, False
        self.follow(actions)

    def follow(self, actions: Any) -> None:
        for outputs in actions:
            self.step(outputs, bool(np.isnan(outputs).any()))

    def step(self, outputs: np.ndarray, has_nan: bool) -> None:
        if has_nan:  # many simulators raise on it; the genome ranks last instead
            self.steps, self.score, self.over = self.steps + 1, np.nan, True
        else:
            self.take(self.decode(outputs))

    def take(self, action: Any) -> None:
        """The usual types skip every conversion, since a step may last only microseconds."""
        self.steps += 1
        try:
            seen, reward, terminated, truncated, _ = self.env.step(action)
        except Exception as error:
            self._blame("step", error)
        self.score += float(reward) if type(reward) in NUMBERS else self._number("reward", reward)
        if terminated is not False or truncated is not False:
            self.terminated = self._flag("terminated", terminated)
            self.over = self.terminated or self._flag("truncated", truncated)
        try:
            self._write(seen)
        except Exception:
            self.observation[...] = self._inputs("step", seen)

    def _blame(self, method: str, error: Exception) -> NoReturn:
        if isinstance(error, MemoryError):
            raise error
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
        if type(value) is np.bool_:
            return bool(value)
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
