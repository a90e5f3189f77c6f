"""Finds NaN in episodes, and the line that made it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from envs_torch import random
from neuroevo.checks.faults import blaming, current_line, named
from neuroevo.checks.probe import Probe, copy, spread
from neuroevo.checks.watching import Watcher
from neuroevo.engines import Engine, Progress

FURTHER_EPISODES = 32  # that the fused engine plays in search of a rare fault


def numbers(probe: Probe) -> Iterator[str]:
    for episode, moments in [*enumerate(probe.episodes), *_spoilt_episode(probe)]:
        if fault := _first_fault(probe, episode, moments):
            yield fault
            return


def _spoilt_episode(probe: Probe) -> Iterator[tuple[int, list[Progress]]]:
    """One of many more episodes, if its fitness is not finite."""
    if isinstance(engine := probe.fused, Engine):
        starts = engine.reset(random.fold(probe.keys[0], torch.arange(FURTHER_EPISODES)))
        genomes = probe.genomes[1].expand(*probe.game.team_shape[:-1] or (1,), -1)
        spoilt = ~engine.play(genomes, starts).fitness.isfinite().all(0)
        if spoilt.any():
            yield 1, engine.record(probe.genomes[1], starts, int(spoilt.nonzero()[0]))


def _first_fault(probe: Probe, episode: int, moments: list[Progress]) -> str | None:
    # A field that starts as NaN stands for something that is not defined yet.
    first = named(moments[0].state, "state")
    watched = [n for n, leaf in first.items() if leaf.is_floating_point() and not _has_nan(leaf)]
    spoilt = _first_nan(moments, watched)
    sound = moments[: spoilt[0]] if spoilt else moments
    for moment in spread(sound, max(2, probe.steps // len(probe.episodes))):
        if fault := _observation_fault(probe, moment):
            return fault
    if spoilt:
        step, field = spoilt
        with _Origins() as origins:
            after = probe.step(episode, moments[step - 1])
        return f"{field} is NaN after step {step}{origins.of(named(after.state, 'state')[field])}"
    with blaming("fitness"), _Origins() as origins:
        fitness = probe.world.fitness(copy(moments[-1].state))
    if not fitness.isfinite().all():
        step = int(moments[-1].steps)
        return f"fitness is {_worst(fitness)} after step {step}{origins.of(fitness)}"
    return None


def _first_nan(moments: list[Progress], fields: list[str]) -> tuple[int, str] | None:
    for step, moment in enumerate(moments):
        leaves = named(moment.state, "state")
        for field in fields:
            if _has_nan(leaves[field]):
                return step, field
    return None


def _observation_fault(probe: Probe, moment: Progress) -> str | None:
    with blaming("observe"):
        observation = probe.world.observe(copy(moment.state))
    for group in probe.world.inputs:
        if not observation[group].isfinite().all():
            with _Origins() as origins:
                values = probe.world.observe(copy(moment.state))[group]
            fault = f"observe gives {_worst(values)} in {group!r} after step {int(moment.steps)}"
            return fault + origins.of(values)
    return None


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
