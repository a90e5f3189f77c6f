"""The solver against what mechanics says."""

import math

import pytest
import torch

from envs_torch import random
from envs_torch.rigid import (
    GROUND,
    Body,
    Revolute,
    Spring,
    System,
    Terrain,
    box,
    capsule,
    disc,
    polygon,
)
from tests.envs_torch.rigid.simulation import (
    fused_history,
    history,
    kinetic_energy,
    momentum,
    started,
)

KEY = random.seed_key(0)
WALL = Body("wall", disc(0.1), fixed=True)


def in_space(bodies, joints=(), iterations=4, **settings):
    return System(bodies, joints, gravity=(0, 0), velocity_iterations=iterations, **settings)


def period(values, dt):
    """From where they cross zero."""
    steps = (values[:-1] * values[1:] < 0).nonzero()[:, 0]
    times = dt * (steps + values[steps] / (values[steps] - values[steps + 1]))
    return 2 * float(times.diff().mean())


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_collision_keeps_momentum_and_parts_at_its_restitution(restitution):
    light = Body("light", disc(0.3), (-1, 0), restitution=restitution)
    system = in_space([light, Body("heavy", box(1, 1), (1, 0), density=2)])
    start = started(system, velocity=[[7, 0], [-2, 0]])
    states = history(system, start, 12, None)
    assert (momentum(system, states) - momentum(system, start)).abs().max() < 1e-5
    assert states.velocity[-1, :, 0].diff().item() == pytest.approx(9 * restitution, abs=1e-3)
    assert system.touching(states, "light", "heavy").any()
    assert not system.touching(states, "light", GROUND).any()
    unhindered = 2 - 9 * 0.02 * torch.arange(1, 13)
    apart = torch.maximum(unhindered, 0.81 + restitution * (0.81 - unhindered))
    assert (states.position[:, :, 0].diff()[:, 0] - apart).abs().max() < 0.006


@pytest.mark.parametrize("restitution", [0.5, 1])
def test_discs_that_meet_at_a_slant_part_along_the_line_of_their_centres(restitution):
    system = in_space([Body(name, disc(0.3), restitution=restitution, friction=0) for name in "ab"])
    luck, start = random.uniform(KEY, (64, 3)), system.start(64)
    sine, speed = 0.9 * luck[:, 0], 3 + 27 * luck[:, 1]
    start.position[:, 0] = torch.stack([-1 - luck[:, 2], -0.6 * sine], -1)
    start.velocity[:, 0, 0] = speed
    states = fused_history(lambda now: system.step(now, terrain=None), start, 1, every=40)
    line = torch.stack([(1 - sine**2).sqrt(), sine], -1)
    expected = ((1 + restitution) / 2 * speed * line[:, 0])[:, None] * line
    assert ((states.velocity[:, 0, 1] - expected).norm(dim=-1) / speed).max() < 0.005


def test_elastic_discs_in_a_box_keep_their_energy():
    sides = [box(4.4, 0.2, (0, y)) for y in (-2.1, 2.1)]
    sides += [box(0.2, 4.4, (x, 0)) for x in (-2.1, 2.1)]
    discs = [Body(f"{x}", disc(0.3), (x, x / 2), restitution=1, friction=0) for x in (-1, 1)]
    system = in_space([Body("walls", sides, fixed=True), *discs], iterations=20)
    start = system.start(64)
    start.velocity[:, 1:] = random.uniform(KEY, (64, 2, 2), -10, 10)
    states = fused_history(lambda now: system.step(now, terrain=None), start, 10, every=50)
    kept = states.velocity.square().sum((2, 3)) / start.velocity.square().sum((1, 2))[:, None]
    assert kept.max() < 1.01
    assert kept[:, -1].median() > 0.97  # an impact under 1 m/s does not bounce
    assert states.position.abs().max() < 1.71


def test_an_elastic_ball_returns_from_a_fixed_body_to_its_height():
    floor = Body("floor", box(4, 1, (0, -0.51)), fixed=True)
    system = System([floor, Body("ball", disc(0.2), restitution=1)])
    start, heights = system.start(3), torch.tensor([0.7, 2.2, 5.2])
    start.position[:, 1, 1] = heights
    states = fused_history(lambda now: system.step(now, terrain=None), start, 500)
    assert (states.position[:, -150:, 1, 1].amax(1) - heights).abs().max() < 0.01


def test_glancing_blows_keep_both_momenta_and_add_no_energy():
    wedge = polygon([(-0.5, -0.4), (0.6, -0.3), (0, 0.5)])
    rod = capsule((-0.4, 0), (0.4, 0), 0.1)
    system = in_space([Body("rod", rod, (-1.5, 0), restitution=0.4), Body("wedge", wedge)])
    luck = random.uniform(KEY, (64, 2, 3), -1, 1)
    start = system.start(64)._replace(
        angle=3 * luck[..., 0],
        spin=3 * luck[..., 1],
        velocity=torch.tensor([[5.0, 0], [0, 0]]) + 0.5 * luck[..., 1:],
    )
    states = fused_history(lambda now: system.step(now, terrain=None), start, 40)
    assert system.touching(states, "rod").any(1).all()
    drift = momentum(system, states)[:, -1] - momentum(system, start)
    assert drift[:, :2].abs().max() < 1e-5
    assert drift[:, 2].abs().max() < 0.01  # position correction moves bodies a little
    assert (kinetic_energy(system, states)[:, -1] < kinetic_energy(system, start)).all()


def test_a_motor_turns_two_free_bodies_with_its_torque_and_keeps_their_momentum():
    bodies = [Body("a", disc(1)), Body("b", disc(0.5))]
    system = in_space(bodies, [Revolute("a", "b", (0, 0), torque=2, speed=4)])
    states = history(system, system.start(), 12, None, [0.5])
    assert states.spin[0, 1].item() == pytest.approx(2 * 0.02 / system.inertia("b"))
    assert system.joint_speeds(states)[-1].item() == pytest.approx(2)
    assert momentum(system, states).abs().max() < 1e-6


def test_a_pendulum_has_its_period_and_keeps_its_energy():
    rod = Body("rod", box(0.1, 1), (0, -0.5))
    system = System([WALL, rod], [Revolute("wall", "rod", (0, 0))], velocity_iterations=1)
    inertia, weight = system.inertia("rod") + system.mass("rod") / 4, 10 * system.mass("rod")
    states = history(system, started(system, velocity=[[0, 0], [0.2, 0]], spin=[0, 0.4]), 180, None)
    expected = math.tau * math.sqrt(inertia / (weight * 0.5))
    assert period(states.angle[:, 1], 0.02) == pytest.approx(expected, rel=0.003)
    assert states.spin[-90:, 1].abs().max().item() == pytest.approx(0.4, rel=0.01)


def test_a_spring_has_its_period_and_keeps_its_energy():
    spring = Spring("wall", "bob", stiffness=50)
    system = in_space([WALL, Body("bob", box(1, 1), (2, 0))], [spring], 1)
    states = history(system, started(system, velocity=[[0, 0], [1, 0]]), 140, None)
    assert period(states.position[:, 1, 0] - 2, 0.02) == pytest.approx(
        math.tau / 50**0.5, rel=0.003
    )
    assert states.velocity[-45:, 1, 0].max().item() == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("stiffness", [200, 1e8])
def test_damped_springs_settle_where_hookes_law_says(stiffness):
    bodies = [WALL, Body("bob", box(1, 1), (0, -2)), Body("arm", box(1, 0.1), (0.5, 0))]
    joints = [
        Spring("wall", "bob", stiffness=stiffness, damping=25),
        Revolute("wall", "arm", (0, 0), stiffness=stiffness / 10, damping=1.5),
    ]
    system = System(bodies, joints, velocity_iterations=6)
    states = history(system, system.start(), 40, None)
    assert states.position[-1, 1, 1].item() == pytest.approx(-2 - 10 / stiffness, abs=1e-3)
    assert states.angle[-1, 2].item() == pytest.approx(-0.5 / (stiffness / 10), abs=1e-3)


def test_a_ball_bounces_to_the_height_that_its_restitution_gives():
    system = System([Body("ball", disc(0.2), (0, 2.2), restitution=0.8)], velocity_iterations=1)
    heights = history(system, system.start(), 65).position[:, 0, 1] - 0.2
    assert heights.min() > -0.01
    assert heights[40:].max().item() == pytest.approx(2 * 0.8**2, rel=0.07)  # a step's gravity


def test_a_stack_stands():
    boxes = [Body(f"box {n}", box(1, 1), (0.05 * (-1) ** n, 0.52 + 1.02 * n)) for n in range(4)]
    system = System(boxes)
    start = system.start(1)
    states = fused_history(system.step, start, 6, every=500)  # a minute
    assert (states.position - start.position).abs().max() < 0.03
    assert states.velocity[:, -1].abs().max() < 1e-3
    weight = system.contacts(states, "box 0", GROUND)[0].impulses[0, -1, 0].sum() / 0.02
    assert weight.item() == pytest.approx(40, rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "friction", "acceleration"),
    [
        (box(1, 0.4), 0.6, 0),
        (box(1, 0.4), 0.2, 10 * (math.sin(0.4) - 0.2 * math.cos(0.4))),
        (disc(0.21), 0.6, 10 * math.sin(0.4) * 2 / 3),  # it rolls
    ],
)
def test_on_a_slope_a_block_holds_or_slides_and_a_disc_rolls(shape, friction, acceleration):
    slope = Terrain(-math.tan(0.4) * torch.arange(-4.0, 5), 1, -4, friction=friction)
    at = 0.215 * math.sin(0.4), 0.215 * math.cos(0.4)
    system = System([Body("it", shape, at, friction=friction)], velocity_iterations=4)
    speeds = history(system, started(system, angle=[-0.4]), 20, slope).velocity[:, 0].norm(dim=-1)
    assert (speeds[19] - speeds[9]).item() / 0.2 == pytest.approx(acceleration, rel=0.01, abs=1e-3)


def test_a_plank_rests_on_a_peak():
    system = System([Body("plank", box(2, 0.1), (0, 1.5))], velocity_iterations=4)
    states = history(system, system.start(), 25, Terrain(torch.tensor([0.0, 1, 0]), 1, -1))
    assert states.position[-1, 0].tolist() == pytest.approx([0, 1.065], abs=0.003)


def test_joints_and_limits_hold_while_a_chain_thrashes_on_rough_ground():
    links = [Body(f"{n}", capsule((n, 1), (n + 1, 1), 0.1)) for n in range(3)]
    joints = [Revolute(f"{n - 1}", f"{n}", (n, 1), limits=(-1, 0.5), torque=20) for n in (1, 2)]
    system = System(links, joints)
    terrain = Terrain(random.uniform(KEY, (30,), -0.3, 0.3), 1, -15)

    def step(state):
        bodies, key, count = state
        throttles = random.uniform(random.fold(key, count // 25), (2,), -1, 1)
        return system.step(bodies, throttles, terrain), key, count + 1

    start = system.start(32), random.fold(KEY, torch.arange(32)), torch.zeros(32, dtype=torch.long)
    states = fused_history(step, start, 300)[0]
    for n in (1, 2):
        gaps = system.point(states, f"{n - 1}", (n, 1)) - system.point(states, f"{n}", (n, 1))
        assert gaps.norm(dim=-1).quantile(0.97) < 0.005
        assert gaps.norm(dim=-1).max() < 0.15  # for the one step after an impact
    angles = system.joint_angles(states)
    overshoot = 5 * 0.02 + math.radians(2)  # a step at the motor's speed, and the slop
    assert -1 - 2 * overshoot < angles.min() < -1
    assert 0.5 < angles.max() < 0.5 + 2 * overshoot


@pytest.mark.parametrize(("shape", "speed"), [(disc(0.05), 100), (box(1, 0.1), 20)])
def test_nothing_tunnels_through_a_thin_wall_or_the_ground(shape, speed):
    system = System([Body("wall", box(0.02, 400), fixed=True), Body("shot", shape)])
    terrain = Terrain(random.uniform(KEY, (200,), -0.4, 0.4), 1, -200)
    luck = random.uniform(random.fold(KEY, 1), (256, 4))
    heading, start = -1.5 * luck[:, 0], system.start(256)
    start.position[:, 1] = torch.stack([-2 - 3 * luck[:, 1], 2 + 3 * luck[:, 2]], -1)
    start.velocity[:, 1] = speed * torch.stack([heading.cos(), heading.sin()], -1)
    start.angle[:, 1] = math.tau * luck[:, 3]
    states = fused_history(lambda now: system.step(now, terrain=terrain), start, 30)
    x, y = states.position[:, :, 1].unbind(-1)
    assert system.touching(states, "shot", "wall").any(1).sum() > 50
    assert system.touching(states, "shot", GROUND).any(1).sum() > 50
    assert x.max() < 0
    assert (y - terrain.height(x))[:, -1].min() > 0


def test_a_shot_that_passes_close_by_is_not_slowed():
    system = in_space(
        [Body("post", disc(0.25), fixed=True), Body("shot", disc(0.25), (-1.1, 0.55))]
    )
    states = history(system, started(system, velocity=[[0, 0], [20, 0]]), 6, None)
    assert states.velocity[-1, 1].tolist() == [20, 0]
