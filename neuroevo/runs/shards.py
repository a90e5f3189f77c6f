"""Under `torchrun`, each process plays a share of every generation.

The first one leads: it runs the loop as it would alone, and sends the others genomes to score.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map

from neuroevo import tensor_settings
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.config.roles import whole_policy
from neuroevo.engines import Engine, Scores
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.environment_pool import reusing_environments
from neuroevo.errors import UserError
from neuroevo.policies import Policy
from neuroevo.runs.config import Config
from neuroevo.runs.evaluator import Launch
from neuroevo.runs.interrupts import deferred_signals
from neuroevo.store.nesting import from_sections, part_of, sections

T = TypeVar("T")


def processes() -> int:
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def is_follower() -> bool:
    return processes() > 1 and os.environ["RANK"] != "0"


def on_all_processes(work: Callable[[], T], catalog: Catalog) -> T:
    """The first process does the work, with the others' help. Each gets its result."""
    if is_follower():
        return follow(catalog)
    with leading() as results:
        results.append(work())
    return results[0]


@contextmanager
def leading() -> Iterator[list[Any]]:
    """At the end, the followers get what was put in the list."""
    results: list[Any] = []
    if processes() > 1:
        _connect()
    try:
        yield results
    finally:
        if processes() > 1:
            with suppress(RuntimeError):  # a follower has died, which has been reported
                _scatter([results] * processes())


def follow(catalog: Catalog) -> Any:
    """Plays what the leader sends, until it sends its result."""
    _connect()
    engines, policies = Engines(), dict[Any, Policy]()

    def play(launch: Launch, parts: layers.Layer, hardware: Hardware, tensors: Any) -> Scores:
        for name, tensor in tensors.items():
            tensor_settings.restore(name, tensor, "The first process's message")
        if (key := repr(parts)) not in policies:
            for part, section in parts.items():  # the leader has checked that the user named these
                catalog.admit(part_of(part), section["name"])
            world = layers.build_part("env", parts["env"], catalog)
            policies[key] = whole_policy(from_sections(parts), world, catalog)
        return launch.play(engines.get(policies[key].world, policies[key], hardware))

    with deferred_signals(), reusing_environments():  # the leader decides when to stop
        while not isinstance(message := _scatter(None), list):
            _gather(message and _attempt(play, *message))
    if not message:
        sys.exit(0)  # failing here would make torchrun kill the leader before it has said why
    return message[0]


def player(config: Config) -> Callable[[Launch, Engine], Scores]:
    return Launch.play if processes() == 1 else _Sharded(config)


@dataclass(frozen=True, eq=False)
class _Sharded:
    config: Config
    served: set[int] = field(default_factory=set)  # the processes that have the settings' tensors

    def __call__(self, launch: Launch, engine: Engine) -> Scores:
        """Teams are dealt out in turn, since neighbours, such as the elites, play equally long."""
        rows = torch.arange(len(launch.genomes)).view(-1, engine.team)
        shares = [rows[rank :: processes()].flatten() for rank in range(processes())]
        layer, run = sections(self.config.to_layer()), self.config.run
        played = (key for key in self.config.parts if part_of(key) != "search")
        given = {key: layers.Complete(layer[key]) for key in played}
        name: Any = engine.name
        hardware = Hardware("cpu" if engine.device.type == "cpu" else run.device, name, run.compile)
        launches = [launch.share(own) for own in shares]
        messages: list[Any] = [None] * processes()
        for rank, one in enumerate(launches):
            if rank and len(one.genomes):
                tensors = {} if rank in self.served else tensor_settings.carried(given)
                messages[rank] = one, given, hardware, tensors
                self.served.add(rank)
        _scatter(messages)
        try:
            own = tree_map(Tensor.cpu, launches[0].play(engine))
        finally:
            parts = _gather(None)
        for rank, part in enumerate(parts):
            if isinstance(part, str):
                raise UserError(f"Process {rank} failed with {part}")
        order = torch.cat(shares).argsort()
        return tree_map(lambda *leaves: torch.cat(leaves)[order], own, *filter(None, parts))


def _attempt(play: Callable[..., Scores], *arguments: Any) -> Scores | str:
    try:
        return tree_map(Tensor.cpu, play(*arguments))
    except Exception as error:  # the leader reports it, and is never left waiting
        return f"{type(error).__name__}: {error}"


def _connect() -> None:
    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        dist.init_process_group("gloo")
        atexit.register(dist.destroy_process_group)


def _scatter(messages: list[Any] | None) -> Any:
    dist.scatter_object_list(own := [None], messages, src=0)
    return own[0]


def _gather(message: Any) -> list[Any]:
    messages: list[Any] = [None] * processes()
    dist.gather_object(message, None if is_follower() else messages, dst=0)
    return messages
