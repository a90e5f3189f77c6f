"""Where episodes are played: the one choice of device and engine, and the threads."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch

from envs_torch import World
from envs_torch.settings import SettingError
from neuroevo.blame import cause_of
from neuroevo.engines import Engine, EngineName, FusionError, TargetError
from neuroevo.engines.external import ExternalWorld
from neuroevo.errors import UserError
from neuroevo.plain import same
from neuroevo.policies import Policy

CPU = torch.device("cpu")
MAX_FUSED_GENES = {"cpu": 10_000_000, "cuda": 500_000}


@dataclass(frozen=True)
class Hardware:
    """The settings that every command that runs a world accepts."""

    device: str = "auto"
    engine: EngineName = "auto"
    compile: bool = False  # sends the batched engine through torch.compile

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu(:0)?|cuda(:(0|[1-9]\d?))?", self.device):
            raise SettingError("device", f"must be auto, cpu, cuda or cuda:N, not {self.device}")
        if self.device.startswith("cuda") and (problem := gpu_problem(self.torch_device)):
            raise SettingError("device", f"is {self.device}, but {problem}. Use device=cpu.")

    @property
    def torch_device(self) -> torch.device:
        """The device to try first."""
        if self.device != "auto":
            return torch.device(self.device)
        return CPU if gpu_problem(torch.device("cuda")) else torch.device("cuda")


def gpu_problem(device: torch.device) -> str | None:
    if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
        return "torch finds no such GPU here"
    return _trial_problem(device)


@cache
def _trial_problem(device: torch.device) -> str | None:
    """torch lists a card even if it was built with no code for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).cpu()
    except Exception as error:
        return f"this torch cannot run on that GPU ({cause_of(error)})"
    return None


class _Choice(NamedTuple):
    engine: str
    device: torch.device
    compile: bool = False

    def __str__(self) -> str:
        return f"{self.engine} on {self.device}"


class Engines:
    """Chooses and builds engines, and keeps the latest so that a command compiles each once."""

    KEPT = 8

    def __init__(self) -> None:
        self._tried: list[tuple[Policy, _Choice, Engine | UserError]] = []
        self.checked: list[Policy] = []  # so that a sweep's jobs share one check

    def get(
        self,
        world: World,
        policy: Policy,
        hardware: Hardware,
        prepare: Callable[[Engine], None] | None = None,
    ) -> Engine:
        """The first choice that builds, loads, launches and agrees with eager torch.

        `prepare` builds whatever else needs that device, under the same guard.
        """
        policy = policy.in_world(world)
        choices, reasons = _choices(policy, hardware)
        fell_back = choices[0].engine == "fused"
        while True:
            choice = choices.pop(0)
            try:
                with _on(choice.device):
                    engine = self._built(policy, choice)
                    if prepare:
                        prepare(engine)
            except FusionError as error:  # which another device would meet too
                choices = [other for other in choices if other.engine != "fused"]
                reasons.append(" ".join(str(error).split()))
                if not choices:
                    raise
            except TargetError as error:
                # Batched on a GPU is hundreds of times slower than fused on the CPU.
                choices = [
                    other for other in choices if other.device != choice.device or _cpu(other)
                ]
                reasons.append(f"not {choice}, as {error}")
                if not choices:
                    raise type(error)(f"{choice} fails: {error}.{_way_round(choice)}") from error
            else:
                if fell_back and engine.name == "batched":
                    reasons.append(slowdown(policy))
                engine.reason = "; ".join(reasons) or engine.reason
                return engine

    def _built(self, policy: Policy, choice: _Choice) -> Engine:
        known = (got for *asked, got in self._tried if same(asked, [policy, choice]))
        if (result := next(known, None)) is None:
            try:
                result = Engine(policy.world, policy, *choice)
            except (FusionError, TargetError) as error:
                result = error
            self._tried = [(policy, choice, result), *self._tried][: self.KEPT]
        if isinstance(result, UserError):
            raise result
        return result


def _choices(policy: Policy, hardware: Hardware) -> tuple[list[_Choice], list[str]]:
    """What to try, in order, and why anything better is left out. No timing plays a part."""
    first, reasons = hardware.torch_device, []
    automatic = hardware.device == "auto"
    devices = [first, CPU] if automatic and first != CPU else [first]
    if automatic and first == CPU and torch.cuda.is_available():
        reasons.append(f"not on cuda, as {gpu_problem(torch.device('cuda'))}")
    if isinstance(policy.world, ExternalWorld):
        if hardware.engine == "fused":
            raise FusionError("This world runs outside torch, so it cannot fuse. Use engine=auto.")
        return [_Choice("batched", devices[-1])], ["the world runs outside torch"]
    fused = [_Choice("fused", device) for device in devices]
    batched = [_Choice("batched", device, hardware.compile) for device in devices]
    if hardware.engine != "auto":
        return (fused if hardware.engine == "fused" else batched), reasons
    if hardware.compile:
        return batched, [*reasons, "compile=true"]
    fitting = [one for one in fused if policy.genes <= MAX_FUSED_GENES[one.device.type]]
    if fitting != fused:
        reasons.append(f"{policy.genes:,} genes do not fit on chip")
        return [batched[0], *fitting, *batched[1:]], reasons
    return fused + batched, reasons


def slowdown(policy: Policy) -> str:
    """A rough fit to `scripts/bench worlds sizes`: a larger network gains less from fusing."""
    times = min(4000 / max(policy.genes, 1) ** 0.5, 500)
    return (
        f"on a CPU, expect batched to be about {float(f'{times:.1g}'):.0f} times slower than fused"
    )


def _cpu(choice: _Choice) -> bool:
    return choice.device.type == "cpu"


@contextmanager
def _on(device: torch.device) -> Iterator[None]:
    """A GPU's errors come late, from whichever op next waits for it."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        raise TargetError(cause_of(error)) from error


def _way_round(choice: _Choice) -> str:
    other = "engine=batched" if _cpu(choice) else "device=cpu"
    return f" Use {other}, and run `neuroevo doctor` for a report."


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)
