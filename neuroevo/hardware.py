"""Where episodes are played: the device, the engine and the threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from envs_torch import World
from envs_torch.settings import SettingError
from neuroevo.engines import Engine, EngineName, FusionError
from neuroevo.errors import UserError
from neuroevo.policies import Policy


@dataclass(frozen=True)
class Hardware:
    """The settings that every command that runs a world accepts."""

    device: str = "auto"
    engine: EngineName = "auto"
    compile: bool = False  # sends the batched engine through torch.compile

    def __post_init__(self) -> None:
        try:
            device = self.torch_device
        except RuntimeError:
            problem = f"must be auto, cpu, cuda or cuda:N, not {self.device}"
            raise SettingError("device", problem) from None
        if device.type != "cpu":
            accelerator = torch.accelerator.current_accelerator(check_available=True)
            present = accelerator is not None and accelerator.type == device.type
            if not present or (device.index or 0) >= torch.accelerator.device_count():
                problem = f"is {self.device}, but torch finds no such GPU here. Use device=cpu."
                raise SettingError("device", problem)

    @property
    def torch_device(self) -> torch.device:
        if self.device == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        return torch.device(self.device)


class Engines:
    """Builds engines, and keeps the latest so that a command compiles each only once."""

    KEPT = 4

    def __init__(self) -> None:
        self._built: list[tuple[Hardware, Engine]] = []

    def get(self, world: World, policy: Policy, hardware: Hardware) -> Engine:
        policy = policy.in_world(world)
        for asked, engine in self._built:
            if (
                engine.policy == policy
                and hardware.engine in (asked.engine, engine.name)
                and (hardware.device, hardware.compile) == (asked.device, asked.compile)
            ):
                return engine
        try:
            engine = Engine(world, policy, hardware.engine, hardware.torch_device, hardware.compile)
        except FusionError as error:
            raise UserError(str(error)) from error
        self._built = [(hardware, engine), *self._built][: self.KEPT]
        return engine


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
