import pytest
import torch

from envs_torch import random
from envs_torch.waterworld import WaterWorld, WaterWorldState
from neuroevo.engines import Stream, episode_keys

WORLD, KEY = WaterWorld(), random.seed_key(0)
FAR = ((50, 50), (0, 0), True)


def state(position, velocity=(0, 0), items=(FAR,)):
    """Each item is a position, a velocity and whether it is food."""
    places, drifts, food = zip(*items, strict=True)
    points = (torch.tensor(one).float() for one in (position, velocity, places, drifts))
    return WaterWorldState(*points, torch.tensor(food), torch.zeros(len(items), dtype=torch.bool))


def step(before, direction):
    return WORLD.step(before, 100 * torch.eye(4)[WORLD.outputs.index(direction)], KEY)


def test_a_thrust_is_followed_by_drag():
    after = step(state((300, 300), (2, 0)), "up")
    assert after.velocity.tolist() == pytest.approx([1.9, -0.95])
    assert after.position.tolist() == pytest.approx([301.9, 299.05])


def test_a_wall_stops_the_agent_and_reflects_an_item():
    after = step(state((598, 300), (5, 4), [((2, 100), (-2, 1), True)]), "right")
    assert after.position.tolist() == pytest.approx([599, 303.8])
    assert after.velocity.tolist() == [0, 0]
    assert after.item_positions.tolist() == [[1, 101]]
    assert after.item_velocities.tolist() == [[2, 1]]


def test_an_item_counts_once_and_then_is_gone():
    near = [((320, 300), (0, 0), True), ((300, 310), (0, 0), True), ((300, 290), (0, 0), False)]
    after = step(step(state((300, 300), items=[*near, FAR]), "right"), "left")
    assert WORLD.metrics(after) == {"food": 2, "poison": 1}
    assert WORLD.fitness(after) == 1
    seen = WORLD.observe(after)
    assert (seen["food"] == 1).all()
    assert (seen["poison"] == 1).all()


def test_a_ray_reports_only_the_nearest_thing():
    items = [((190, 300), (1, 2), True), ((130, 300), (-1, 0.5), False)]
    seen = WORLD.observe(state((90, 300), (3, 4), items))
    groups = list(WORLD.inputs)[:5]
    assert [float(seen[group][0]) for group in groups] == pytest.approx([1, 1, 0.25, -1, 0.5])
    assert [float(seen[group][15]) for group in groups] == pytest.approx([0.75, 1, 1, 0, 0])
    assert [float(seen[group][7]) for group in groups] == [1, 1, 1, 0, 0]
    assert seen["velocity"].tolist() == [3, 4]


def test_thrusts_are_drawn_from_the_softmax():
    shares, still = torch.tensor([0.1, 0.2, 0.3, 0.4]), state((300, 300))
    keys = random.fold(KEY, torch.arange(10_000))
    velocities = torch.vmap(lambda key: WORLD.step(still, shares.log(), key).velocity)(keys)
    x, y = velocities.T
    drawn = torch.stack([y < 0, y > 0, x < 0, x > 0]).float().mean(1)
    torch.testing.assert_close(drawn, shares, atol=0.02, rtol=0)


def test_the_starts():
    start = WORLD.reset(episode_keys(0, Stream.TEST, 2000), 1)
    for points in (start.position, start.item_positions):
        assert points.aminmax() == pytest.approx((20, 580), abs=1)
    assert start.item_velocities.aminmax() == pytest.approx((-2.5, 2.5), abs=0.01)
    assert start.is_food.float().mean() == pytest.approx(0.5, abs=0.01)
    assert not start.velocity.any()


def test_a_key_chooses_its_thrust():
    still = state((300, 300))
    after = WORLD.step(still, WORLD.controls.action(still, ["ArrowLeft"]), KEY)
    assert after.velocity.tolist() == pytest.approx([-0.95, 0])
