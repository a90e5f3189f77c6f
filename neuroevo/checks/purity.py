"""Checks that a world's functions depend on their arguments alone, and leave them unchanged."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.control import compiled_by
from neuroevo.blame import blaming, current_line
from neuroevo.checks.chance import Generators, outside_reads
from neuroevo.checks.names import named
from neuroevo.checks.probe import EPISODES, Probe, copy
from neuroevo.compiler.flow import EveryPath
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.watching import Watcher
from neuroevo.plain.aliases import changes
from neuroevo.plain.errors import surveying

USE_KEYS = "Draw from envs_torch.random with the key."


def purity(probe: Probe) -> Iterator[str]:
    moment = probe.openings[0][(len(probe.openings[0]) - 1) // 2]  # not its last
    calls = [("reset", probe.reset, probe.keys), *probe.calls(0, moment)]
    generators = Generators()
    faults = [fault for call in calls for fault in _side_effects(*call, generators)]
    yield from faults
    if not faults:
        yield from _hidden_state(probe, [call[:2] for call in calls], moment)


def independence(probe: Probe) -> Iterator[str]:
    together = probe.reset(probe.keys)
    for episode in range(EPISODES):
        alone = probe.reset(probe.keys[episode : episode + 1])
        among = tree_map(lambda leaf, row=episode: leaf[row : row + 1], together)
        if (field := first_difference(alone, among)) is not None:
            yield (
                f"reset gives another state.{field} for the same key when the batch around it "
                "changes. Make each row from its own key alone."
            )
            return


def _side_effects(
    name: str, function: Callable[[Any], Any], argument: Any, generators: Generators
) -> Iterator[str]:
    with blaming(name), _SideEffects(argument) as watch, outside_reads() as reads:
        function(argument)
        if name != "reset":  # a side that this moment does not take may not suit its values
            with suppress(Exception), surveying() as refusals, compiled_by(EveryPath()):
                function(argument)
            with suppress(Exception), surveying(refusals):  # both sides of each `if`
                torch.vmap(function)(tree_map(lambda leaf: leaf[None], argument))
            watch.faults += [one for one in refusals if one.startswith("an in-place write")]
    # `step` runs `observe` too, so a fault is named by its line rather than by its function.
    yield from watch.faults
    yield from (f"{source} is read. {USE_KEYS}{line}" for source, line in reads.items())
    yield from (f"{name} draws from {source}. {USE_KEYS}" for source in generators.used())


def _hidden_state(probe: Probe, calls: list[tuple[str, Callable]], moment: Any) -> Iterator[str]:
    def results() -> dict[str, Any]:
        with blaming("a second call"):
            return {
                name: copy(function(probe.keys if name == "reset" else copy(moment)))
                for name, function in calls
            }

    first = results()
    probe.reset(random.fold(probe.keys, 1))
    probe.step(1, probe.openings[1][0])
    # This time `reset` comes last, so that it cannot put back what the other episodes changed.
    calls = calls[::-1]
    for name, again in results().items():
        old = named(first[name], "")
        for field, new in named(again, "").items():
            if field not in old or not _identical(old[field], new):
                yield (
                    f"{name}(...){field} differs between two calls with the same arguments. "
                    "Keep all that changes in the state, and draw only from the key."
                )
                break


def _identical(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())


class _SideEffects(Watcher):
    """Notes the ops that write to the arguments or draw from torch's global generator."""

    def __init__(self, arguments: Any) -> None:
        super().__init__()
        self.faults: list[str] = []
        leaves = named(arguments, "").items()
        self._names = {_storage(leaf): name.lstrip(".") or "keys" for name, leaf in leaves}

    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded in op.tags and kwargs.get("generator") is None:
            drawing = f"torch.{op.overloadpacket.__name__} draws from torch's global generator."
            self.faults.append(f"{drawing} {USE_KEYS}{current_line()}")
        target = kwargs.get("out", args[0] if args else None)
        written = op._schema.is_mutable and isinstance(target, Tensor) and _storage(target)
        if written and (name := self._names.get(written)):
            self.faults.append(changes(name) + current_line())
        return op(*args, **kwargs)


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata
