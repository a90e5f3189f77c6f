"""Lists all the lines that stop an engine, where the engine itself stops at the first."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map

from neuroevo.blame import blaming
from neuroevo.checks.probe import Probe
from neuroevo.compiler.trace import trace
from neuroevo.errors import UserError
from neuroevo.plain.errors import surveying


def batching(probe: Probe) -> Iterator[str]:
    return _findings(probe, lambda f, now: torch.vmap(f)(tree_map(lambda x: x[None], now)))


def fusion(probe: Probe) -> Iterator[str]:
    return _findings(probe, lambda f, now: trace(lambda given: (f(given), ()), now))


def _findings(probe: Probe, run: Callable[[Any, Any], Any]) -> Iterator[str]:
    for name, function, moment in probe.calls(0, probe.start()):
        with surveying() as findings:
            try:
                with blaming(name):
                    run(function, moment)
            except UserError as error:
                findings.append(str(error))
        yield from findings
