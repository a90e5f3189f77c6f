import math

import pytest
import torch

from envs_torch.geometry import direction, unit
from envs_torch.sheepdog.terrain import Terrain
from tests.envs_torch.sheepdog.situations import assert_close, obstacles, vector

TERRAIN = Terrain.of(obstacles())


@pytest.mark.parametrize(
    ("position", "step", "end"),
    [
        ((20, 40), (0.3, 0.1), (20.3, 40.1)),
        ((59.9, 40), (0.3, 0.1), (59.9, 40.1)),  # along the wall
        ((59.9, 51), (0.3, 0.1), (60.2, 51.1)),  # past its end
        ((35.9, 18), (0.3, 0), (36, 18)),  # 1 from the pond
        ((1.1, 78.9), (-0.3, 0.3), (1, 79)),
        ((116.9, 28.1), (0.3, -0.3), (116.9, 28.1)),  # the pen's corner
    ],
)
def test_collisions(position, step, end):
    assert_close(TERRAIN.move(vector(*position), vector(*step)), end)


def test_the_gate_stops_only_sheep_that_are_in():
    terrain = TERRAIN.with_gate(torch.tensor([False, True]))
    ends = terrain.move(vector((95.9, 40), (96.1, 40)), vector((0.2, 0), (-0.2, 0)))
    assert_close(ends, [(96.1, 40), (96.1, 40)])
    assert_close(TERRAIN.move(vector(96.1, 40), vector(-0.2, 0)), (95.9, 40))


def test_rounding_takes_nobody_through_a_slanting_fence():
    generator = torch.Generator().manual_seed(0)
    start, end = vector(68, -1), vector(96, 28)
    inwards = unit(vector(-29, 28))
    position = torch.lerp(start, end, torch.linspace(0.3, 0.6, 2000)[:, None]) + 0.01 * inwards
    for round_ in range(60):  # ever smaller steps creep up to the fence
        step = (
            0.3 * 0.8 ** (round_ % 50) * direction(math.tau * torch.rand(2000, generator=generator))
        )
        step = torch.where((step @ inwards > 0)[:, None], -step, step)
        position = Terrain().move(position, step)
    assert ((position - start) @ inwards).min() > 5e-4


@pytest.mark.parametrize(
    ("position", "heading", "previous", "deflected"),
    [
        ((56, 40), (0.8, 0.6), (1, 0), (0.8, 0.6)),  # too far to mind the wall
        ((58, 40), (-0.8, 0.6), (1, 0), (-0.8, 0.6)),  # leaving it
        ((58, 40), (0.8, 0.6), (0, -1), (0, 1)),
        ((58, 45), (0.995, 0.1), (0, -1), (0, -1)),  # head on: the way it was going
        ((58, 45), (0.995, -0.1), (1, 0), (0, 1)),  # and with no such way, to the nearer end
        ((35, 18), (1, 0), (0.99, -0.1), (0, -1)),  # round the pond
        ((82, 16), (0, -1), (0, -1), (-0.6946, -0.7194)),  # up the funnel
        ((72, 5.5), (0, -1), (0, -1), (0.6946, 0.7194)),  # but not into its corner
    ],
)
def test_sheep_turn_along_surfaces(position, heading, previous, deflected):
    assert_close(TERRAIN.deflect(vector(*position), vector(*heading), vector(*previous)), deflected)


def test_sheep_shy_from_obstacles_but_not_from_fences():
    shying = TERRAIN.shying(vector((57, 40), (56, 40), (45, 29), (82, 16)))
    assert_close(shying, [(-1, 0), (0, 0), (0, 1), (0, 0)])
