"""Modules as a user writes them."""

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self, inputs, outputs, width: int = 6, act=nn.ReLU, gains=[1.0]):  # noqa: B006
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), act(inplace=True))
        self.last = nn.Sequential(nn.BatchNorm1d(width), nn.Dropout(), nn.LazyLinear(outputs))
        self.first.bias.requires_grad_(False)
        self.register_buffer("gain", gains[0] + torch.rand(outputs))

    def forward(self, observation):
        signal = self.first(observation)
        return self.gain * self.last(signal + self.block(signal))


class Sequences(nn.Module):
    """Reads its inputs as a sequence, both ways, and remembers."""

    memory_size = 3

    def __init__(self, outputs):
        super().__init__()
        self.lstm = nn.LSTM(1, 2, num_layers=2, bidirectional=True, batch_first=True)
        self.gru, self.head = nn.GRU(8, 3), nn.Linear(3, outputs)

    def forward(self, observation, memory):
        read, (_, cells) = self.lstm(observation[:, 3:, None])
        signal, memory = self.gru(torch.cat([read[:, 0], *cells[1:3]], -1)[None], memory[None])
        return self.head(signal[0]), memory[0]


class Attention(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.embed, self.head = nn.Linear(1, 2), nn.Linear(2 * inputs, outputs)
        self.mix = nn.TransformerEncoderLayer(2, 1, 3, batch_first=True)

    def forward(self, observation):
        return self.head(self.mix(self.embed(observation[..., None])).flatten(1))


class Convolution(nn.Conv1d):
    def forward(self, observation):
        return super().forward(observation[:, None])[:, 0].erfc()  # which does not fuse


class Peeking(nn.Linear):
    def forward(self, observation):
        signal = super().forward(observation)
        return signal if signal.sum() > 0 else -signal


class Cells(nn.Module):
    memory_size = 16

    def __init__(self, inputs, outputs):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(inputs, 4), nn.GRUCell(4, 4, bias=False)
        self.elman, self.head = nn.RNNCell(4, 4, nonlinearity="relu"), nn.Linear(4, outputs)

    def forward(self, observation, memory):
        past = memory.chunk(4, -1)
        first, cell = self.lstm(observation, past[:2])
        second = self.gru(first, past[2])
        third = self.elman(second, past[3])
        return self.head(third), torch.cat([first, cell, second, third], -1)
