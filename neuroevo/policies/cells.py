"""torch's recurrent cells in plain ops, since `torch.vmap` cannot batch its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def elman(signal: Tensor, memory: Tensor, *weights: Tensor) -> Tensor:
    return torch.add(*_drives(signal, memory, *weights)).tanh()


def relu_elman(signal: Tensor, memory: Tensor, *weights: Tensor) -> Tensor:
    return torch.add(*_drives(signal, memory, *weights)).relu()


def gru(signal: Tensor, memory: Tensor, *weights: Tensor) -> Tensor:
    seen, recalled = (drive.chunk(3, -1) for drive in _drives(signal, memory, *weights))
    reset, keep = (seen[0] + recalled[0]).sigmoid(), (seen[1] + recalled[1]).sigmoid()
    proposal = (seen[2] + reset * recalled[2]).tanh()
    return proposal + keep * (memory - proposal)


def lstm(signal: Tensor, memory: tuple[Tensor, Tensor], *weights: Tensor) -> tuple[Tensor, Tensor]:
    write, keep, proposal, read = torch.add(*_drives(signal, memory[0], *weights)).chunk(4, -1)
    cell = keep.sigmoid() * memory[1] + write.sigmoid() * proposal.tanh()
    return read.sigmoid() * cell.tanh(), cell


def _drives(
    signal: Tensor,
    memory: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None = None,
    bias_hh: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    seen, recalled = signal @ weight_ih.T, memory @ weight_hh.T
    if bias_ih is None or bias_hh is None:
        return seen, recalled
    return seen + bias_ih, recalled + bias_hh


def _sequence(
    cell: Callable[..., Any],
    signal: Tensor,
    memory: Any,
    weights: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    both_ways: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """Layers of a cell over a sequence, with the arguments and results of `torch.gru`."""
    steps, ways, ends = signal.unbind(int(batch_first)), 1 + both_ways, []
    paired, each = not isinstance(memory, Tensor), len(weights) // (layers * ways)
    for layer in range(layers):
        outputs: list[list[Tensor]] = []
        for slot, way in enumerate((1, -1)[:ways], layer * ways):
            state, seen = tuple(part[slot] for part in memory) if paired else memory[slot], []
            for step in steps[::way]:
                state = cell(step, state, *weights[slot * each :][:each])
                seen.append(state[0] if paired else state)
            outputs.append(seen[::way])
            ends.append(state if paired else (state,))
        steps = tuple(torch.cat(parts, -1) for parts in zip(*outputs, strict=True))
    return torch.stack(steps, int(batch_first)), *map(torch.stack, zip(*ends, strict=True))


CELLS: dict[Any, Callable[..., Any]] = {
    torch.rnn_tanh_cell: elman,
    torch.rnn_relu_cell: relu_elman,
    torch.gru_cell: gru,
    torch.lstm_cell: lstm,
    torch.rnn_tanh: partial(_sequence, elman),
    torch.rnn_relu: partial(_sequence, relu_elman),
    torch.gru: partial(_sequence, gru),
    torch.lstm: partial(_sequence, lstm),
}


class PlainCells(TorchFunctionMode):
    """Within it, `nn.RNN`, `nn.GRU`, `nn.LSTM` and their cells run as the functions above."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return CELLS.get(function, function)(*args, **(kwargs or {}))
