"""Jumanji's Snake on a 10×10 board, with our 18 inputs and our network, in one jitted scan."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jumanji.environments import Snake

from envs_torch.snake.state import MOVES, RAYS
from scripts.peers import genomes, xla

SIZE, SIZES = 10, (18, 14, 8, 4)
BLOCK = 50
ITS_MOVES = np.array([1, 0, 3, 2])  # for our right, up, left and down


def observe(state: Any, heading: Array) -> Array:
    head, food = (jnp.stack([at.col, at.row]) for at in (state.head_position, state.fruit_position))
    moves, rays = (np.array(list(directions.values())) for directions in (MOVES, RAYS))
    reach = np.arange(1, SIZE)[:, None]
    x, y = (head[axis] + reach * rays[:, axis] for axis in (0, 1))
    outside = (x < 0) | (x >= SIZE) | (y < 0) | (y >= SIZE)
    hit = outside | state.body.ravel().at[y * SIZE + x].get(mode="clip")
    groups = [
        (food - head) / SIZE,
        (moves * (food - head)).sum(1) > 0,
        jnp.where(hit, reach, SIZE).min(0) / SIZE,
        jnp.arange(4) == heading,
    ]
    return jnp.concatenate(groups, dtype=jnp.float32)


def player(steps: int, unroll: int) -> Callable[[Array, Array], Array]:
    """The meals of each of `[genomes, genes]` in `steps` steps, all of which are live.

    A game that ends goes back to its first state, which costs far less than Jumanji's own reset.
    """
    game = Snake(SIZE, SIZE)

    def play(genome: Array, key: Array) -> Array:
        *hidden, last = genomes.layers(genome, SIZES)
        start = game.reset(key)[0], jnp.array(0)

        def step(carry: tuple, _: None) -> tuple[tuple, None]:
            (state, heading), meals = carry
            signal = observe(state, heading)
            for weight, bias in hidden:
                signal = jax.nn.relu((signal[:, None] * weight).sum(0) + bias)
            wishes = (signal[:, None] * last[0]).sum(0) + last[1]
            heading = jnp.where(jnp.arange(4) == (heading + 2) % 4, -jnp.inf, wishes).argmax()
            state, time_step = game.step(state, jnp.asarray(ITS_MOVES)[heading])
            after = jax.tree.map(
                lambda first, now: jnp.where(time_step.last(), first, now), start, (state, heading)
            )
            return (after, meals + time_step.reward), None

        return jax.lax.scan(step, (start, 0.0), length=steps, unroll=unroll)[0][1]

    return jax.jit(xla.over_genomes(play, BLOCK))
