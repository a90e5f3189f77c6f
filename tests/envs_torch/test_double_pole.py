"""Two poles, against the published equations in float64."""

import math

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.double_pole import DoublePole

KEY = random.seed_key(0)
POLES = (0.1, 0.5), (0.01, 0.05)


def start(world):
    return tree_map(lambda leaf: leaf[0], world.reset(KEY[None], 1))


def rates(y, force):
    force -= 0.0005 * ((y[1] > 0) - (y[1] < 0))
    mass, pulls = 1.0, []
    for (m, length), angle, spin in zip(POLES, y[2::2], y[3::2], strict=True):
        pulls.append(0.000002 * spin / (m * length) - 9.8 * math.sin(angle))
        force += m * length * spin**2 * math.sin(angle) + 0.75 * m * pulls[-1] * math.cos(angle)
        mass += m * (1 - 0.75 * math.cos(angle) ** 2)
    cart = force / mass
    long, short = (
        -0.75 * (cart * math.cos(angle) + pull) / length
        for (_, length), angle, pull in zip(POLES, y[2::2], pulls, strict=True)
    )
    return [y[1], cart, y[3], long, y[5], short]


def exact_step(y, push):
    force = math.copysign(min(max(abs(10 * push), 10 / 256), 10), push)
    for _ in range(2):
        slopes = [rates(y, force)]
        for by in (0.005, 0.005, 0.01):
            slopes.append(rates([a + by * b for a, b in zip(y, slopes[-1], strict=True)], force))
        y = [v + 0.01 / 6 * (a + 2 * b + 2 * c + d) for v, a, b, c, d in zip(y, *slopes)]  # noqa: B905
    return y


@pytest.mark.parametrize("push", [-3.0, -0.4, -0.001, 0.0, 0.002, 0.7, 1.5])
def test_a_step_follows_the_published_equations(push):
    world = DoublePole()
    for motion in random.uniform(KEY, (10, 6), -0.6, 0.6) * torch.tensor([4, 3, 1, 3, 1, 9]):
        state = start(world)._make([*motion, *start(world)[6:]])
        after = world.step(state, torch.tensor([push]), KEY)
        expected = exact_step(motion.tolist(), push)
        assert torch.stack(after[:6]).tolist() == pytest.approx(expected, rel=1e-5, abs=3e-6)


def test_it_starts_with_the_long_pole_at_four_degrees():
    assert torch.stack(start(DoublePole())[:6]).tolist() == pytest.approx(
        [0, 0, math.radians(4), 0, 0, 0]
    )


@pytest.mark.parametrize(
    ("field", "limit"), [("position", 2.4), ("long_angle", 0.6283), ("short_angle", -0.6283)]
)
def test_the_step_that_fails_is_not_counted(field, limit):
    world = DoublePole(steps=50)
    state = start(world)._replace(steps=torch.tensor(50))
    inside, outside, lost = (
        state._replace(**{field: torch.tensor(limit * by)}) for by in (0.999, 1.001, math.nan)
    )
    assert not world.done(inside) and world.done(outside) and world.done(lost)
    assert (world.fitness(inside), world.fitness(outside)) == (50, 49)
    assert world.metrics(inside)["solved"] and not world.metrics(outside)["solved"]


def test_without_velocities_a_policy_sees_none():
    world = DoublePole(velocities=False)
    state = start(world)._replace(position=torch.tensor(-1.2), velocity=torch.tensor(9.0))
    assert list(world.inputs) == list(world.observe(state)) == ["positions"]
    assert world.observe(state)["positions"].tolist() == pytest.approx([-0.5, 1 / 9, 0])
    assert DoublePole().observe(state)["velocities"].tolist() == [1, 0, 0]
