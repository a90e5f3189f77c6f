"""Both tasks as one would write them in JAX for speed: one jitted scan, with each genome's weights
shared by its episodes. Genomes are laid out as EvoJAX's are, and WaterWorld's rays are exact.
"""

from collections.abc import Callable
from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import Array, random

Network = Callable[[Array], Array]


def player(name: str, hidden: tuple[int, ...], episodes: int) -> Callable:
    """From `[genomes, genes]` and a key to `[genomes, episodes]` fitness and live steps."""
    episode, inputs, outputs = {"swingup": (_swingup, 5, 1), "waterworld": (_waterworld, 152, 4)}[
        name
    ]

    def play(genome: Array, key: Array) -> tuple[Array, Array]:
        network = _network(genome, (inputs, *hidden, outputs))
        return jax.vmap(lambda one: episode(network, one))(random.split(key, episodes))

    return jax.jit(jax.vmap(play, in_axes=(0, None)))


def _network(genome: Array, sizes: tuple[int, ...]) -> Network:
    layers = []
    for inputs, outputs in pairwise(sizes):
        bias, weight, genome = jnp.split(genome, [outputs, outputs * (inputs + 1)])
        layers.append((weight.reshape(inputs, outputs), bias))

    def network(signal: Array) -> Array:
        for weight, bias in layers[:-1]:
            signal = jnp.tanh(signal @ weight + bias)
        return signal @ layers[-1][0] + layers[-1][1]

    return network


def _swingup(network: Network, key: Array) -> tuple[Array, Array]:
    def step(state: tuple, _: None) -> tuple[tuple, None]:
        x, v, angle, spin, live, score, steps = state
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = 10 * jnp.tanh(network(jnp.stack([x, v, cos, sin, spin]))[0]) - 0.1 * v
        whirl, inertia = 0.3 * spin**2 * sin, 4 - 1.5 * cos**2
        x, angle = x + 0.01 * v, angle + 0.01 * spin
        v += 0.01 * (4 * push + 1.5 * 9.82 * sin * cos - 2 * whirl) / inertia
        spin += 0.01 * (6 * cos * push + 6 * 9.82 * sin - 3 * whirl * cos) / (0.6 * inertia)
        score += jnp.where(live, (1 + jnp.cos(angle)) / 2 * jnp.cos(x * (jnp.pi / 4.8)), 0)
        return (x, v, angle, spin, live & (abs(x) <= 2.4), score, steps + live), None

    x, v, tilt, spin = 0.2 * random.normal(key, (4,))
    return jax.lax.scan(step, (x, v, jnp.pi + tilt, spin, True, 0.0, 0), length=1000)[0][-2:]


def _waterworld(network: Network, key: Array) -> tuple[Array, Array]:
    """Points are `[2]` or `[2, n]`, so that the long axis is innermost."""
    angles = jnp.arange(30) * (2 * jnp.pi / 30)
    rays = jnp.stack([jnp.cos(angles), jnp.sin(angles)])
    thrusts = jnp.array([[0.0, -1], [0, 1], [-1, 0], [1, 0]])
    keys = random.split(key, 5)
    food = random.bernoulli(keys[0], shape=(50,))

    def observe(at: Array, velocity: Array, items: Array, drifts: Array, left: Array) -> Array:
        (dx, dy), (cos, sin) = items - at[:, None], rays[:, :, None]
        along, depth = cos * dx + sin * dy, 100 - (cos * dy - sin * dx) ** 2
        half = jnp.sqrt(jnp.maximum(depth, 0))
        hits = jnp.where(left & (depth >= 0) & (along + half >= 0), along - half, jnp.inf)
        nearest = hits.min(1)
        # XLA's own argmin would make the whole step five times slower on a CPU.
        first = jnp.where(hits == nearest[:, None], jnp.arange(50), 0).max(1)
        to_item = nearest / 120
        to_wall = (jnp.where(rays > 0, 600 - at[:, None], at[:, None]) / abs(rays)).min(0) / 120
        item = to_item < jnp.minimum(to_wall, 1)
        readings = [
            jnp.where(item, 1, jnp.minimum(to_wall, 1)),
            jnp.where(item & food[first], to_item, 1),
            jnp.where(item & ~food[first], to_item, 1),
            *jnp.where(item, drifts[:, first], 0),
        ]
        return jnp.concatenate([jnp.stack(readings, 1).ravel(), velocity])

    def step(state: tuple, noise: Array) -> tuple[tuple, None]:
        at, velocity, items, drifts, left = state
        velocity = 0.95 * (velocity + thrusts[jnp.argmax(network(observe(*state)) + noise)])
        free, moved = at + velocity, items + drifts
        at, items = free.clip(1, 599), moved.clip(1, 599)
        left &= ((items - at[:, None]) ** 2).sum(0) >= 400
        velocity = jnp.where((at != free).any(), 0, velocity)
        return (at, velocity, items, jnp.where(items != moved, -drifts, drifts), left), None

    start = (
        random.uniform(keys[1], (2,), minval=20, maxval=580),
        jnp.zeros(2),
        random.uniform(keys[2], (2, 50), minval=20, maxval=580),
        random.uniform(keys[3], (2, 50), minval=-2.5, maxval=2.5),
        jnp.ones(50, bool),
    )
    left = jax.lax.scan(step, start, random.gumbel(keys[4], (500, 4)))[0][-1]
    return jnp.where(left, 0, jnp.where(food, 1.0, -1.0)).sum(), jnp.array(500)
