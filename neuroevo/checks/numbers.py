"""Finds NaN in episodes, and the line that made it."""

from collections.abc import Iterator
from itertools import chain, takewhile
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

from envs_torch import random
from envs_torch.roles import roles_of
from neuroevo.blame import blaming, current_line
from neuroevo.checks.names import named
from neuroevo.checks.probe import EPISODES, Probe, copy, spread
from neuroevo.engines import Progress
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.watching import Watcher

FURTHER_EPISODES = 32  # that the fused engine plays in search of a rare fault


def numbers(probe: Probe) -> Iterator[str]:
    for episode, moments in chain(enumerate(probe.episodes), _spoilt_episode(probe)):
        if fault := _first_fault(probe, episode, moments):
            yield fault
            return


def _spoilt_episode(probe: Probe) -> Iterator[tuple[int, list[Progress]]]:
    """One of many more episodes, if its fitness is not finite."""
    if not isinstance(probe.fused, FusedRunner):
        return
    _, starts = probe.begin(random.fold(probe.keys[0], torch.arange(FURTHER_EPISODES)))
    for number in range(FURTHER_EPISODES):
        episode = number % EPISODES
        start = tree_map(itemgetter((episode, number)), starts)
        if not probe.finish(episode, start).fitness.isfinite().all():
            yield episode, probe.sample(episode, start)
            return


def _first_fault(probe: Probe, episode: int, moments: list[Progress]) -> str | None:
    # A field that starts as NaN stands for something that is not defined yet.
    undefined = _nan_fields(moments[0])

    def spoilt(moment: Progress) -> list[str]:
        return [field for field in _nan_fields(moment) if field not in undefined]

    sound = list(takewhile(lambda moment: not spoilt(moment), moments))
    for moment in spread(sound, max(2, probe.steps // EPISODES)):
        if probe.running(moment) and (fault := _observation_fault(probe, moment)):
            return fault
    if len(sound) < len(moments):
        before, after = sound[-1], moments[len(sound)]
        while gap := int(after.steps - before.steps) // 2:
            middle = probe.advance(episode, before, gap)
            before, after = (before, middle) if spoilt(middle) else (middle, after)
        field = spoilt(after)[0]
        with _Origins() as origins:
            values = named(probe.step(episode, before).state, "state")[field]
        return f"{field} is NaN after step {int(after.steps)}{origins.of(values)}"
    with blaming("fitness"), _Origins() as origins:
        given = probe.world.fitness(copy(moments[-1].state))
    for name, fitness in named(given, "fitness").items():
        if not fitness.isfinite().all():
            step = int(moments[-1].steps)
            return f"{name} is {_worst(fitness)} after step {step}{origins.of(fitness)}"
    return None


def _nan_fields(moment: Progress) -> list[str]:
    return [field for field, leaf in named(moment.state, "state").items() if _has_nan(leaf)]


def _observation_fault(probe: Probe, moment: Progress) -> str | None:
    for group, values in _inputs(probe, moment).items():
        if not values.isfinite().all():
            with _Origins() as origins:
                values = _inputs(probe, moment)[group]
            fault = f"observe gives {_worst(values)} in {group!r} after step {int(moment.steps)}"
            return fault + origins.of(values)
    return None


def _inputs(probe: Probe, moment: Progress) -> dict[str, Tensor]:
    with blaming("observe"):
        seen = probe.world.observe(copy(moment.state))
    if roles := roles_of(probe.world):
        seen = {f"{role}.{group}": own for role in roles for group, own in seen[role].items()}
    return {group: seen[group] for group in probe.world.inputs}


def _has_nan(tensor: Tensor) -> bool:
    return bool(tensor.isnan().any())


def _worst(values: Tensor) -> str:
    return "NaN" if _has_nan(values) else "an infinite value"


class _Origins(Watcher):
    """Follows each NaN, and each infinity, back to the op that made it."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = {kind: WeakIdKeyDictionary() for kind in (torch.isnan, torch.isinf)}

    def of(self, tensor: Tensor) -> str:
        return self._lines[torch.isnan if _has_nan(tensor) else torch.isinf].get(tensor, "")

    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        for kind, lines in self._lines.items():
            for tensor in _floats(result):
                if kind(tensor).any():
                    sources = (lines.get(one, "") for one in _floats(args) if kind(one).any())
                    line = next(sources, None)
                    lines[tensor] = current_line() if line is None else line
        return result


def _floats(tree: Any) -> list[Tensor]:
    leaves = tree_leaves(tree)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_floating_point()]
