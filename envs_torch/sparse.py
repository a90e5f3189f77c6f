"""A minimum over the few wanted entries of a long list, without the work for all the others."""

from collections.abc import Callable

import torch
from torch import Tensor

from envs_torch.control import batch_maximum, loop, native_compiler, select


def min_where(
    wanted: Tensor, values: Callable[[Tensor], Tensor], ceiling: Tensor
) -> tuple[Tensor, Tensor]:
    """The least of `values` over the true entries of `[n]` `wanted`, and the first index of it.

    `values` maps `[k]` indices to `[..., k]` numbers. Where none is below the `[...]` `ceiling`,
    the result is the ceiling and index 0.
    """
    count = len(wanted)
    indices = torch.arange(count, dtype=torch.int32, device=wanted.device)
    queue = torch.where(wanted, indices, count)
    best = ceiling, torch.zeros_like(ceiling, dtype=torch.int32)

    if native_compiler():

        def visit(
            carry: tuple[Tensor, tuple[Tensor, Tensor]],
        ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            index, best = carry
            value = values(index[None])[..., 0]
            following = torch.where(queue > index, queue, count).amin()
            return following, select(value < best[0], (value, index), best)

        return loop(lambda carry: carry[0] < count, visit, (queue.amin(), best), count)[1]

    # A batch pads every list to its longest. Traced code cannot know that length, and takes all.
    longest = batch_maximum(wanted.sum())
    if longest == 0:
        return best
    if longest:
        queue = queue.topk(longest, largest=False).values
        indices = queue.clamp(max=count - 1)
    least, place = torch.where(queue < count, values(indices), torch.inf).min(-1)
    return select(least < ceiling, (least, indices[place[None]][0]), best)
