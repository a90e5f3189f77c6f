"""The real EvoJAX, set up as in its own benchmarks (scripts/benchmarks in google/evojax)."""

import logging
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import torch
from evojax import SimManager
from evojax.algo import PGPE
from evojax.policy import MLPPolicy
from evojax.task.cartpole import CartPoleSwingUp
from evojax.task.waterworld import WaterWorld
from torch import Tensor

from neuroevo.subjects import Subject

QUIET = logging.Logger("evojax", logging.WARNING)


@dataclass(frozen=True)
class Setup:
    population: int
    episodes: int
    steps: int
    hidden: tuple[int, ...]
    output: str
    pgpe: dict[str, float]


SETUPS = {
    "swingup": Setup(
        population=64,
        episodes=16,
        steps=1000,
        hidden=(64, 64),
        output="tanh",
        pgpe={"center_learning_rate": 0.05, "stdev_learning_rate": 0.1, "init_stdev": 0.1},
    ),
    "waterworld": Setup(
        population=256,
        episodes=32,
        steps=500,
        hidden=(100,),
        output="softmax",
        pgpe={"center_learning_rate": 0.014, "stdev_learning_rate": 0.088, "init_stdev": 0.069},
    ),
}


def make_task(name: str, hard: bool = False) -> Any:
    steps = SETUPS[name].steps
    return CartPoleSwingUp(steps, hard) if name == "swingup" else WaterWorld(max_steps=steps)


def make_manager(name: str, population: int, episodes: int, hard: bool = False) -> SimManager:
    task, setup = make_task(name, hard), SETUPS[name]
    policy = MLPPolicy(task.obs_shape[0], setup.hidden, task.act_shape[0], setup.output, QUIET)
    return SimManager(episodes, 1, population, episodes, policy, task, task, logger=QUIET)


def make_search(name: str, centre: Any) -> PGPE:
    setup = SETUPS[name]
    return PGPE(setup.population, len(centre), centre, "adam", **setup.pgpe, logger=QUIET)


def in_evojax_order(name: str, inputs: Tensor) -> Tensor:
    """Along the last axis. EvoJAX lists WaterWorld's inputs ray by ray, not group by group."""
    if name != "waterworld":
        return inputs
    by_ray = inputs[..., :-2].unflatten(-1, (5, 30)).transpose(-1, -2).flatten(-2)
    return torch.cat([by_ray, inputs[..., -2:]], -1)


def parameters(name: str, subject: Subject) -> Any:
    """The subject's network as EvoJAX holds one: each layer's bias, then its `[in, out]` weight."""
    layers = [layer for layer in subject.module() if isinstance(layer, torch.nn.Linear)]
    weights = [in_evojax_order(name, layers[0].weight), *(layer.weight for layer in layers[1:])]
    parts = [
        part
        for layer, weight in zip(layers, weights, strict=True)
        for part in (layer.bias, weight.T.flatten())
    ]
    return jnp.asarray(torch.cat(parts).detach().numpy())
