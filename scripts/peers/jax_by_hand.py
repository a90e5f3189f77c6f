"""EvoJAX's two tasks as an expert would write them in JAX, with a generation in one jitted call.

A genome's episodes share its weights, and lie along the last axis of every array, so that each op
fills whole vectors. What no genome can change, such as the items' paths, is computed once for all
that play together. Genomes are laid out as EvoJAX's are, and WaterWorld's rays are exact.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from scripts.peers import genomes, xla
from scripts.peers.setups import SETUPS, Setup

Layers = list[tuple[Array, Array]]
BLOCKS = {"swingup": 8, "waterworld": 4}
STRETCH = 100  # steps between two looks at whether any cart is still on its track


class Search(NamedTuple):
    centre: Array
    sigma: Array
    moments: tuple[Array, Array]  # Adam's
    key: Array


def first_search(name: str, centre: Array) -> Search:
    zero = jnp.zeros_like(centre)
    return Search(centre, zero + SETUPS[name].sigma, (zero, zero), random.key(0))


def player(name: str, unroll: int = 1) -> Callable[[Array, Array], tuple[Array, Array]]:
    """From `[genomes, genes]` and a key to `[genomes, episodes]` fitness and live steps."""
    setup, task = SETUPS[name], {"swingup": _swingup, "waterworld": _waterworld}[name]
    scan = partial(lax.scan, unroll=unroll)

    def play(genome: Array, key: Array) -> tuple[Array, Array]:
        return task(setup, genomes.layers(genome, setup.sizes), key, scan)

    return jax.jit(xla.over_genomes(play, BLOCKS[name]))


def generation(name: str, population: int, unroll: int) -> Callable[[Search], tuple[Search, Array]]:
    """One step of EvoJAX's PGPE. It also gives the live steps."""
    setup, play = SETUPS[name], player(name, unroll)

    @jax.jit
    def advance(search: Search) -> tuple[Search, Array]:
        centre, sigma, (first, second), key = search
        key, noise_key, play_key = random.split(key, 3)
        noise = sigma * random.normal(noise_key, (population // 2, len(centre)))
        fitness, steps = play(jnp.concatenate([centre + noise, centre - noise]), play_key)
        ranks = fitness.mean(1).argsort().argsort() / (population - 1) - 0.5
        plus, minus = ranks.reshape(2, -1)
        slope = (plus - minus) @ noise / population
        widening = (plus + minus) @ (noise**2 - sigma**2) / (population * sigma)
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        # Its Adam corrects the moments as on a first step, for a thousand generations.
        centre += setup.learning_rate * 10 * first / (jnp.sqrt(1000 * second) + 1e-8)
        sigma += (setup.sigma_learning_rate * widening).clip(-0.2 * sigma, 0.2 * sigma)
        return Search(centre, sigma, (first, second), key), steps.sum()

    return advance


def _network(layers: Layers, inputs: Array) -> Array:
    """From `[inputs, episodes]` to `[outputs, episodes]`."""
    signal = inputs.T
    for weight, bias in layers[:-1]:
        signal = jnp.tanh(signal @ weight + bias)
    return (signal @ layers[-1][0] + layers[-1][1]).T


def _swingup(setup: Setup, layers: Layers, key: Array, scan: Callable) -> tuple[Array, Array]:
    def step(state: tuple, _: None) -> tuple[tuple, None]:
        x, v, angle, spin, sin, cos, live, score, steps = state
        push = 10 * jnp.tanh(_network(layers, jnp.stack([x, v, cos, sin, spin]))[0]) - 0.1 * v
        whirl, inertia = 0.3 * spin**2 * sin, 4 - 1.5 * cos**2
        x, angle = x + 0.01 * v, angle + 0.01 * spin
        v += 0.01 * (4 * push + 1.5 * 9.82 * sin * cos - 2 * whirl) / inertia
        spin += 0.01 * (6 * cos * push + 6 * 9.82 * sin - 3 * whirl * cos) / (0.6 * inertia)
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        score += jnp.where(live, (1 + cos) / 2 * jnp.cos(x * (jnp.pi / 4.8)), 0)
        return (x, v, angle, spin, sin, cos, live & (abs(x) <= 2.4), score, steps + live), None

    x, v, tilt, spin = 0.2 * random.normal(key, (4, setup.episodes))
    angle, zero = jnp.pi + tilt, jnp.zeros(setup.episodes)
    start = x, v, angle, spin, jnp.sin(angle), jnp.cos(angle), zero == 0, zero, zero.astype(int)
    *_, score, steps = lax.while_loop(
        lambda state: (state[-3] & (state[-1] < setup.steps)).any(),
        lambda state: scan(step, state, length=STRETCH)[0],
        start,
    )
    return score, steps


def _waterworld(setup: Setup, layers: Layers, key: Array, scan: Callable) -> tuple[Array, Array]:
    """Points are `[2, episodes]` or `[2, items, episodes]`."""
    count, keys = setup.episodes, random.split(key, 5)
    angles = np.arange(30, dtype=np.float32)[:, None] * np.float32(2 * np.pi / 30)
    rays = np.stack([np.cos(angles), np.sin(angles)])
    food = random.bernoulli(keys[0], shape=(50, count))
    (weight, bias), last = layers
    by_group = np.append(np.arange(150).reshape(30, 5).T, [150, 151])
    layers = [(weight[by_group], bias), last]

    def observe(at: Array, velocity: Array, items: Array, drifts: Array, left: Array) -> Array:
        distance, first = _nearest(rays, *jnp.where(left, items - at[:, None], 1e4))
        to_item = distance / 120
        to_wall = (jnp.where(rays > 0, 600 - at[:, None], at[:, None]) / abs(rays)).min(0) / 120
        to_wall = jnp.minimum(to_wall, 1)
        item = to_item < to_wall
        is_food, *drift = (
            jnp.take_along_axis(table, first, 0, mode="promise_in_bounds")
            for table in (food, *drifts)
        )
        readings = [
            jnp.where(item, 1, to_wall),
            jnp.where(item & is_food, to_item, 1),
            jnp.where(item & ~is_food, to_item, 1),
            *(jnp.where(item, part, 0) for part in drift),
        ]
        return jnp.concatenate([*readings, velocity])

    def step(state: tuple, noise: Array) -> tuple[tuple, None]:
        at, velocity, items, drifts, left = state
        logits = _network(layers, observe(*state)) + noise
        up, down, back, ahead = (logits == logits.max(0)).astype(jnp.float32)
        velocity = 0.95 * (velocity + jnp.stack([ahead - back, down - up]))
        free, moved = at + velocity, items + drifts
        at, items = free.clip(1, 599), moved.clip(1, 599)
        dx, dy = items - at[:, None]
        left &= dx * dx + dy * dy >= 400
        velocity = jnp.where((at != free).any(0), 0, velocity)
        return (at, velocity, items, jnp.where(items != moved, -drifts, drifts), left), None

    start = (
        random.uniform(keys[1], (2, count), minval=20, maxval=580),
        jnp.zeros((2, count)),
        random.uniform(keys[2], (2, 50, count), minval=20, maxval=580),
        random.uniform(keys[3], (2, 50, count), minval=-2.5, maxval=2.5),
        jnp.ones((50, count), bool),
    )
    left = scan(step, start, random.gumbel(keys[4], (setup.steps, 4, count)))[0][-1]
    return jnp.where(left, 0, jnp.where(food, 1.0, -1.0)).sum(0), jnp.full(count, setup.steps)


def _nearest(rays: np.ndarray, dx: Array, dy: Array) -> tuple[Array, Array]:
    """Each ray's distance to an item, and that item.

    The item's number rides in the distance's six lowest bits, so one minimum finds both.
    """
    (cos, sin), lift = rays, 16  # a lifted distance is positive, and so orders as its bits do

    def hit(dx: Array, dy: Array, item: Array) -> Array:
        along, half = cos * dx + sin * dy, jnp.sqrt(100 - (cos * dy - sin * dx) ** 2)
        lifted = jnp.where(along + half >= 0, along - half + lift, 1e4)  # a miss is NaN, so false
        return (lifted.view(jnp.int32) & ~63 | item).view(jnp.float32)

    if xla.on_cpu():  # XLA's reductions are slower there
        far = jnp.full((len(cos), dx.shape[1]), 1e4)
        best = lax.fori_loop(
            0, len(dx), lambda n, best: jnp.minimum(best, hit(dx[n], dy[n], n)), far, unroll=10
        )
    else:
        best = hit(dx[:, None], dy[:, None], jnp.arange(len(dx))[:, None, None]).min(0)
    return best - lift, best.view(jnp.int32) & 63
