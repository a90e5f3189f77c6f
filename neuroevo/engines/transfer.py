"""Moves many tensors between the CPU and a GPU in one copy. Each copy has a fixed cost."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten

Tree = TypeVar("Tree")


def moved(tensors: Sequence[Tensor], device: torch.device | str) -> list[Tensor]:
    """Those that have to move must be on one device. They arrive as views of one buffer."""
    device, arrived = torch.device(device), list(tensors)
    places = [n for n, tensor in enumerate(tensors) if tensor.device.type != device.type]
    if not places:
        return arrived
    places.sort(key=lambda n: -tensors[n].itemsize)  # which leaves each aligned
    parts = [_bytes(tensors[n]) for n in places]
    # An upload need not wait for the kernels before it: CUDA has read the buffer when it returns.
    whole = torch.cat(parts).to(device, non_blocking=device.type != "cpu")
    for n, part in zip(places, whole.split([*map(len, parts)]), strict=True):
        arrived[n] = part.view(tensors[n].dtype).view(tensors[n].shape)
    return arrived


class Uploader:
    """Sends one tree after another, each without the leaves that are the same as in the last."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._last: dict[int, tuple[Tensor, Tensor]] = {}  # by leaf: as sent, and as it arrived

    def send(self, tree: Tree, axes: int = 0) -> Tree:
        """What a leaf shares along its first `axes` goes once, and is shared on the device too."""
        if self._device.type == "cpu":
            return tree
        leaves, structure = tree_flatten(tree)
        distinct = (_distinct(leaf, axes).cpu() for leaf in leaves)
        # Cloned, since a world may later write to its own tensor.
        new = {n: leaf.clone() for n, leaf in enumerate(distinct) if not self._was_sent(n, leaf)}
        for n, there in zip(new, moved([*new.values()], self._device), strict=True):
            self._last[n] = new[n], there
        return structure.unflatten([self._last[n][1].expand(x.shape) for n, x in enumerate(leaves)])

    def _was_sent(self, place: int, leaf: Tensor) -> bool:
        if place not in self._last:
            return False
        sent = self._last[place][0]
        alike = (sent.shape, sent.dtype) == (leaf.shape, leaf.dtype)
        return alike and torch.equal(_bytes(sent), _bytes(leaf))  # NaN is itself, and -0 is not 0


def _distinct(leaf: Tensor, axes: int) -> Tensor:
    return leaf[tuple(slice(None if step else 1) for step in leaf.stride()[:axes])]


def _bytes(tensor: Tensor) -> Tensor:
    # A lone element counts as contiguous whatever its stride, which `view` would refuse.
    return tensor.detach().contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8)
