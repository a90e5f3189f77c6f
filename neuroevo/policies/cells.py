"""torch's recurrent cells in plain ops, since `torch.vmap` cannot batch its own."""

from collections.abc import Callable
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
    return (seen, recalled) if bias_ih is None else (seen + bias_ih, recalled + bias_hh)


CELLS: dict[Any, Callable[..., Any]] = {
    torch.rnn_tanh_cell: elman,
    torch.rnn_relu_cell: relu_elman,
    torch.gru_cell: gru,
    torch.lstm_cell: lstm,
}


class PlainCells(TorchFunctionMode):
    """Within it, `nn.RNNCell`, `nn.GRUCell` and `nn.LSTMCell` run as the functions above."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return CELLS.get(function, function)(*args, **(kwargs or {}))
