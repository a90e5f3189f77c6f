"""Flood fills. A board is packed into bits, so that a round of filling is a few shifts."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from envs_torch.control import loop

BITS = 30  # of a row in each int32, which leaves room to shift


def flood(free: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """The free cells that connect to each start, and those with the cells that border them.

    `free` is `[width, width]`, row by row, and `starts` is `[n, 2]`. Both results are
    `[n, width, width]`. A start that is not a free cell has an empty room.
    """
    width = len(free)
    passable = _packed(free)
    x, y = starts[:, 0, None, None], starts[:, 1, None, None]
    word = torch.arange(len(passable), dtype=torch.int32)[:, None]
    here = (x // BITS == word) & (y == torch.arange(width, dtype=torch.int32))
    first = (here.int() << x % BITS) & passable

    def spread(filling: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        rooms, _ = filling
        wider = _with_neighbours(rooms) & passable
        return wider, (wider != rooms).any()

    rooms, _ = loop(lambda filling: filling[1], spread, (first, torch.tensor(True)), width**2)
    return _unpacked(rooms), _unpacked(_with_neighbours(rooms))


def _packed(cells: Tensor) -> Tensor:
    """`[words, rows]`: column x is bit `x % BITS` of word `x // BITS`."""
    columns = torch.arange(len(cells), dtype=torch.int32)
    bits = cells.int() << columns % BITS
    words = range(math.ceil(len(cells) / BITS))
    return torch.stack(
        [bits[:, n * BITS : (n + 1) * BITS].sum(-1, dtype=bits.dtype) for n in words]
    )


def _unpacked(words: Tensor) -> Tensor:
    columns = torch.arange(BITS, dtype=torch.int32)[: words.shape[-1]]
    parts = [(word[..., None] >> columns) & 1 == 1 for word in words.unbind(-2)]
    return torch.cat(parts, -1)[..., : words.shape[-1]]


def _with_neighbours(words: Tensor) -> Tensor:
    wider = words | words << 1 | words >> 1 | pad(words, (1, -1)) | pad(words, (-1, 1))
    if words.shape[-2] > 1:
        before, after = pad(words, (0, 0, 1, -1)), pad(words, (0, 0, -1, 1))
        wider = wider | before >> (BITS - 1) | (after & 1) << (BITS - 1)
    return wider
