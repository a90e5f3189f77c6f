"""Every kind of shape, joint and contact at once, on both targets and under vmap."""

from functools import cache

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch.lidar import Lidar
from envs_torch.rigid import Body, Revolute, Spring, System, Terrain, box, capsule, disc
from tests.compiler.targets import TARGETS, assert_fuses
from tests.envs_torch.rigid.simulation import started

HEIGHTS = torch.tensor([0.2, 0.0, 0.1, -0.1, 0.0, 0.3])
SYSTEM = System(
    [
        Body("crate", box(1, 0.5), (0, 0.4)),
        Body("arm", capsule((0.4, 0.5), (1.2, 0.4), 0.1)),
        Body("ball", disc(0.2), (-0.2, 0.9), restitution=0.5),
    ],
    [
        Revolute("crate", "arm", (0.4, 0.5), limits=(-0.1, 0.1), torque=3, stiffness=1),
        Spring("crate", "arm", stiffness=20, damping=1),
    ],
    velocity_iterations=3,
    position_iterations=2,
)


def step(bodies, heights):
    terrain = Terrain(heights, start=-2)
    bodies = SYSTEM.step(bodies, [-0.7], terrain)
    sets = [SYSTEM.shapes(bodies, ["crate", "arm"]), terrain]
    return bodies, Lidar(3, 2.0).scan(bodies.position[2], bodies.angle[2], sets).distance


@cache
def moments():
    """One that ends in an impact, and one with everything touching."""
    states = [started(SYSTEM, velocity=[[0, -3], [0, -3], [0, -3]])]
    while not all(SYSTEM.touching(states[-1], name) for name in SYSTEM.names):
        assert len(states) < 50
        states.append(step(states[-1], HEIGHTS)[0])
    return [(states[0], HEIGHTS), (states[-2], HEIGHTS)]


@pytest.mark.parametrize("target", TARGETS)
def test_a_step_fuses(target):
    assert_fuses(step, moments(), target, rtol=1e-3, atol=1e-4)


def test_a_batch_steps_as_each_episode_does_alone():
    def stacked(rows):
        return tree_map(lambda *leaves: torch.stack(leaves), *rows)

    alone = stacked([step(*moment) for moment in moments()])
    torch.testing.assert_close(torch.vmap(step)(*stacked(moments())), alone, rtol=1e-3, atol=1e-4)
