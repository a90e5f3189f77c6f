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
