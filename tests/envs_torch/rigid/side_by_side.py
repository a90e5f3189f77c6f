"""Episodes of Gymnasium and of a twin, on the same ground and with the same luck."""

from functools import cache

import gymnasium
import numpy as np
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.lander import Lander, craft
from envs_torch.walker import body
from tests.compiler.targets import compile_kernel

KEY = random.seed_key(0)


class Dice:
    """Stands in for an environment's generator: notes its draws, or gives those that are `due`."""

    def __init__(self, seed):
        self.generator, self.drawn, self.due = np.random.default_rng(seed), [], []
        self.integers = self.generator.integers

    def uniform(self, *args, **kwargs):
        self.drawn.append(self.due.pop(0) if self.due else self.generator.uniform(*args, **kwargs))
        return self.drawn[-1]


def begin(world, seeds):
    """Gymnasium's environments, their first observations, and the twin's matching states."""
    options = {"continuous": world.continuous} if isinstance(world, Lander) else {}
    envs = [gymnasium.make(world.TWIN, **options).unwrapped for _ in seeds]
    for env, seed in zip(envs, seeds, strict=True):
        env.np_random = Dice(seed)
    seen = np.stack([env.reset()[0] for env in envs])
    if isinstance(world, Lander):
        pushes = torch.tensor([env.np_random.drawn[1:3] for env in envs]) / craft.MAX_PUSH
        sides = [[poly[0][1] for poly in env.sky_polys] + [env.sky_polys[-1][1][1]] for env in envs]
        bodies, heights = craft.first_bodies(pushes), sides
    else:
        pushes = torch.tensor([env.np_random.drawn[-1] for env in envs]) / body.MAX_PUSH
        bodies, heights = body.first_bodies(pushes), [env.terrain_y for env in envs]
    states = world.reset(random.fold(KEY, torch.tensor(seeds)), 1)
    return envs, seen, states._replace(bodies=bodies, heights=torch.tensor(heights).float())


def observed(world, state):
    return torch.cat(list(world.observe(state).values()))


def for_twin(action):
    return torch.tensor(action).float() if np.ndim(action) else torch.eye(4)[action]


def play_real(env, seen, controller, steps):
    """Each step's observation, and the score so far."""
    rows, score = [], 0.0
    for step in range(steps):
        env.np_random.due = scatter(step).copy()
        seen, reward, over, *_ = env.step(controller(seen))
        rows.append([*seen, score := score + reward])
        if over:
            break
    return np.array(rows)


def play_twin(world, states, controllers, steps):
    """As `play_real`, for each of the states."""
    kernel, seen = twin_kernel(world), torch.vmap(lambda one: observed(world, one))(states).numpy()
    states, rows = tree_map(lambda leaf: leaf[None], states), [[] for _ in controllers]
    playing = set(range(len(controllers)))
    for step in range(steps):
        actions = torch.stack([for_twin(c(one)) for c, one in zip(controllers, seen, strict=True)])
        states, seen, over = kernel(states, actions[None], random.fold(KEY, step).view(1, 1))
        seen, scores = seen[0].numpy(), states.score[0].tolist()
        for n in playing:
            rows[n].append([*seen[n], scores[n]])
        if not (playing := playing - set(over[0].nonzero()[:, 0].tolist())):
            break
    return [np.array(own) for own in rows]


@cache
def scatter(step):
    return random.uniform(random.fold(KEY, step), (2,), -1, 1).tolist()


@cache
def twin_kernel(world):
    def step(state, action, key):
        after = world.step(state, action, key)
        return after, observed(world, after), world.done(after)

    first = tree_map(lambda leaf: leaf[0], world.reset(KEY[None], 1))
    return compile_kernel(step, [first, torch.zeros(len(world.outputs)), KEY], "llvm")


def side_by_side(world, make_controller, seeds, steps):
    """Each side is played by a controller of its own, which is made from the environment."""
    envs, seen, states = begin(world, seeds)
    twin = play_twin(world, states, [make_controller(env) for env in envs], steps)
    real = [play_real(e, o, make_controller(e), steps) for e, o in zip(envs, seen, strict=True)]
    return real, twin
