"""Under `torchrun`, each process plays a share of every generation.

All processes repeat the same seeded search, so they hold the same genomes and only scores travel.
The first one leads: it keeps the folder and the clock, and tells the others what to call next.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map

from neuroevo.config.catalog import PARTS, Catalog
from neuroevo.engines import Engine, Episodes, Scores
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.engines.relay import relay
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, build_config
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import deferred_signals
from neuroevo.runs.venue import Venue
from neuroevo.store.logs import Row

T = TypeVar("T")


class _Failure(NamedTuple):
    cause: str


class PeerError(UserError):
    """Another process failed, and every process knows it."""


def is_follower() -> bool:
    return _processes() > 1 and os.environ["RANK"] != "0"


def hosted(work: Callable[[Venue], T], catalog: Catalog) -> T:
    """Does the work in this process, or in all of torchrun's. Each gets the first one's result."""
    if _processes() == 1:
        return work(Venue())
    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        dist.init_process_group("gloo")
        atexit.register(dist.destroy_process_group)
    if is_follower():
        return _follow(catalog)
    result = None
    try:
        result = work(_Leading())
        return result
    finally:
        with suppress(RuntimeError):  # a follower has died, which `work` has reported
            _exchange(("end", result))


class _Leading(Venue):
    SHAREABLE = False

    def evolution(self, config: Config, start: Tensor | None) -> Evolution:
        with _called_everywhere("start", config.to_layer(), start):
            return _LeadingEvolution(config, self, start)


class _ShardedEvolution(Evolution):
    def __init__(self, config: Config, engines: Engines, start: Tensor | None) -> None:
        super().__init__(config, engines, start)
        self.engine = relay(self.engine, play=partial(_play_share, self.engine))


class _LeadingEvolution(_ShardedEvolution):
    def advance(self) -> tuple[Row, Tensor]:
        with _called_everywhere("advance"):
            return super().advance()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        with _called_everywhere("load_state_dict", state):
            super().load_state_dict(state)

    def rescore_search(self, rules_changed: bool) -> None:
        with _called_everywhere("rescore_search", rules_changed):
            super().rescore_search(rules_changed)

    def rescore_champion(self) -> None:
        with _called_everywhere("rescore_champion"):
            super().rescore_champion()


def _follow(catalog: Catalog) -> Any:
    engines = Engines()
    with deferred_signals():  # the leader gets them too, and decides when to stop
        while (call := _exchange(None)[0])[0] != "end":
            name, *arguments = call
            with suppress(Exception), _sharing_failure():  # the leader reports it
                if name == "start":
                    layer, start = arguments
                    for part in PARTS:  # the leader has checked that the user named this code
                        catalog.admit(part, layer[part]["name"])
                    evolution = _ShardedEvolution(build_config(layer, catalog), engines, start)
                else:
                    with torch_threads(1):
                        getattr(evolution, name)(*arguments)
    if call[1] is None:
        sys.exit(0)  # failing here would make torchrun kill the leader before it has said why
    return call[1]


def _play_share(engine: Engine, genomes: Tensor, episodes: Episodes) -> Scores:
    """Teams are dealt out in turn, since neighbours, such as the elites, play equally long."""
    rows = torch.arange(len(genomes)).view(-1, engine.team)
    shares = [rows[rank :: _processes()].flatten() for rank in range(_processes())]
    own = shares[dist.get_rank()]
    scores = tree_map(Tensor.cpu, engine.play(genomes[own], episodes)) if len(own) else None
    checksum = int(genomes.contiguous().view(torch.int32).sum())
    checksums, parts = zip(*_exchange((checksum, scores)), strict=True)
    if len(set(checksums)) > 1:
        raise PeerError(
            "The processes bred different genomes. Give every machine the same kind of device "
            "and the same versions."
        )
    order = torch.cat(shares).argsort()
    played = [part for part in parts if part is not None]
    return tree_map(lambda *leaves: torch.cat(leaves)[order], *played)


@contextmanager
def _called_everywhere(*call: Any) -> Iterator[None]:
    _exchange(call)
    with _sharing_failure():
        yield


@contextmanager
def _sharing_failure() -> Iterator[None]:
    """If the block fails in one process it fails in all, and none is left waiting."""
    try:
        yield
    except PeerError:
        raise
    except Exception as error:
        with suppress(PeerError):
            _exchange(_Failure(f"{type(error).__name__}: {error}"))
        raise
    _exchange(None)


def _exchange(message: Any) -> list[Any]:
    """Every process's message, by rank."""
    messages: list[Any] = [None] * _processes()
    dist.all_gather_object(messages, message)
    for rank, one in enumerate(messages):
        if isinstance(one, _Failure):
            raise PeerError(f"Process {rank} failed with {one.cause}")
    return messages


def _processes() -> int:
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1
