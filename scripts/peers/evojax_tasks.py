"""The real EvoJAX, on its own tasks."""

import logging
from typing import Any

import jax
from evojax import SimManager
from evojax.algo import PGPE
from evojax.policy import MLPPolicy
from evojax.task.cartpole import CartPoleSwingUp
from evojax.task.waterworld import WaterWorld

from scripts.peers.genomes import genes
from scripts.peers.setups import SETUPS

QUIET = logging.Logger("evojax", logging.WARNING)
jax.tree_map = jax.tree.map  # JAX has dropped the name, which EvoJAX needs on several devices


def make_task(name: str, hard: bool = False, steps: int | None = None) -> Any:
    steps = steps or SETUPS[name].steps
    return CartPoleSwingUp(steps, hard) if name == "swingup" else WaterWorld(max_steps=steps)


def make_manager(name: str, population: int, episodes: int, steps: int | None = None) -> SimManager:
    task, setup = make_task(name, steps=steps), SETUPS[name]
    inputs, *hidden, outputs = setup.sizes
    policy = MLPPolicy(inputs, hidden, outputs, setup.output, QUIET)
    return SimManager(episodes, 1, population, episodes, policy, task, task, logger=QUIET)


def make_search(name: str, population: int, seed: int = 0) -> PGPE:
    setup = SETUPS[name]
    return PGPE(
        population,
        genes(setup.sizes),
        optimizer="adam",
        center_learning_rate=setup.learning_rate,
        stdev_learning_rate=setup.sigma_learning_rate,
        init_stdev=setup.sigma,
        seed=seed,
        logger=QUIET,
    )
