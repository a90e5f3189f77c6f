"""Work that is the same for many shapes is traced once, which keeps compiling short."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import TreeSpec, tree_flatten, tree_map

from envs_torch.control import each

T = TypeVar("T")


def map_in_groups(function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
    """`[function(*call) for call in calls]`. Calls that differ only in tensors share a loop."""
    groups: defaultdict[Any, dict[int, list[Tensor]]] = defaultdict(dict)
    for n, call in enumerate(calls):
        leaves, structure = tree_flatten(call)
        kind = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        groups[structure, kind][n] = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    results: dict[int, T] = {}
    for (structure, kind), members in groups.items():
        if len(members) == 1:
            results |= {n: function(*calls[n]) for n in members}
            continue
        columns = map(torch.stack, zip(*members.values(), strict=True))
        stacked = each(partial(_call, function, structure, kind), *columns)
        results |= {n: tree_map(itemgetter(row), stacked) for row, n in enumerate(members)}
    return [results[n] for n in range(len(calls))]


def _call(function: Callable[..., T], structure: TreeSpec, kind: tuple, *tensors: Tensor) -> T:
    given = iter(tensors)
    leaves = [next(given) if isinstance(leaf, torch.Size) else leaf for leaf in kind]
    return function(*structure.unflatten(leaves))
