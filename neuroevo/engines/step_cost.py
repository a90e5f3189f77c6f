"""What one step can cost the batched engine, if it takes every branch and loops to the limit."""

import weakref
from contextlib import suppress
from typing import Any, cast

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.control import Compiler, UnrollError, compiled_by
from neuroevo.engines.game import Game, Progress
from neuroevo.engines.watching import Watcher

MAX_OPS = 10_000


class _TooLongError(Exception):
    pass


class StepCost(Watcher):
    """Of the first team's first episode. It stops early, and is not `complete`, at `MAX_OPS`."""

    def __init__(self, game: Game, teams: Tensor, progress: Progress) -> None:
        super().__init__()
        self.complete = False
        self.ops = self.peak_bytes = self._bytes = 0
        first = tree_map(lambda leaf: leaf[0, :1], progress)
        # Under a vmap no compiler is called, but the presence of one stops all skipping.
        stops = suppress(_TooLongError, UnrollError)
        with stops, teams.device, compiled_by(cast(Compiler, self)), self:
            torch.vmap(game.step)(teams[:1], first)
            self.complete = True

    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        if op.is_view or op._schema.is_mutable:
            return result
        self.ops += 1
        if self.ops > MAX_OPS:
            raise _TooLongError
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            self._count(tensor.nbytes)
            weakref.finalize(tensor.untyped_storage(), self._count, -tensor.nbytes)
        return result

    def _count(self, change: int) -> None:
        self._bytes += change
        self.peak_bytes = max(self.peak_bytes, self._bytes)
