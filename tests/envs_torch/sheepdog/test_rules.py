import math

import pytest
import torch

from envs_torch import random
from envs_torch.geometry import bearing, length, unit
from envs_torch.sheepdog import Sheepdog, Stride
from envs_torch.sheepdog.state import Kind
from tests.envs_torch.sheepdog.situations import (
    KEY,
    STAY,
    assert_close,
    obstacles,
    situation,
    vector,
)

WORLD = Sheepdog()
FLOCK = [(40, 40), (44, 40), (42, 52), (30, 44), (100, 40)]  # the loose ones' centroid is (39, 44)


def many_steps(state, count=4000):
    """The sheep after one tick, under many keys."""
    keys = random.fold(KEY, torch.arange(count))
    return torch.vmap(lambda key: WORLD.step(state, STAY, key).sheep)(keys)


def test_a_sheep_out_of_range_strolls_on_one_tick_in_twenty():
    sheep = many_steps(situation([(50, 40), (51, 40)], dog=(19, 40)))
    moves = length(sheep.position[:, 0] - vector(50, 40))
    assert (moves > 0).float().mean() == pytest.approx(0.05, abs=0.01)
    assert moves[moves > 0].sub(0.156).abs().max() < 1e-4


def test_a_fleeing_sheep_adds_up_its_urges():
    """Behind it the dog, above it a neighbour and the pond, below it the flock and its leader."""
    points = [(45, 29), (45, 28), (45, 60), (75, 69), (100, 40)]
    kinds = [Kind.ORDINARY, Kind.ORDINARY, Kind.LEADER, Kind.LEADER, Kind.LEADER]
    traits = {"kind": kinds, "sociability": [0.4, 1, 1, 1, 1]}
    sheep = many_steps(situation(points, (30, 29), obstacles=obstacles(), **traits))
    peers = unit(vector(*points[1:4]).mean(0) - vector(45, 29))
    urge = vector(0.5 + 1, 2 + 1.6 + 0.5) + 1.05 * 0.4 * peers
    swerves = bearing(sheep.heading[:, 0]) - bearing(urge)
    widest = math.asin(0.3 / length(urge))
    assert_close(torch.stack([swerves.min(), swerves.max()]), (-widest, widest))
    assert_close(length(sheep.position[0, 0] - vector(45, 29)), 0.26)


def test_sheep_ignore_those_across_the_gate():
    sheep = many_steps(situation([(95.5, 40), (96.5, 40)], dog=(80, 40)))
    assert sheep.heading[..., 0].min() == pytest.approx(math.cos(math.asin(0.3 / 1.5)), abs=1e-4)


def test_equal_pushes_from_both_sides_cancel():
    row = [(20 + 1.5 * place + 0.3 * math.sin(place), 1) for place in range(12)]
    sheep = many_steps(situation(row, dog=(28, 25), sociability=[0.0] * 12), count=50)
    assert sheep.heading[:, 1:-1, 0].abs().max() < 0.85


def test_an_old_ewe_moves_once_the_pressure_has_built_up():
    state = situation([(50, 40)], dog=(35, 40), stubbornness=[0.5])

    def after(pressure, dog=state.dog):
        sheep = state.sheep._replace(pressure=vector(pressure))
        return WORLD.step(state._replace(sheep=sheep, dog=dog), STAY, KEY).sheep

    assert_close(after(0.48).pressure, [0.49])
    assert after(0.48).stride < 0.2 < after(0.495).stride
    assert_close(after(0.8, state.dog._replace(position=vector(5, 40))).pressure, [0.768])


def test_the_body_smooths_the_wish_and_limits_the_turn():
    state = WORLD.step(situation(FLOCK, dog=(10, 10)), vector(0, 5, 0), KEY)
    assert_close(state.dog.wish, (0, 1))
    assert_close(state.dog.position, (10 + 0.195 * math.cos(0.15), 10 + 0.195 * math.sin(0.15)))
    dog = WORLD.step(state, vector(-2, 0, 0), KEY).dog
    assert_close(bearing(dog.wish), math.atan2(0.85, -0.15))
    assert_close(bearing(dog.heading), 0.3)


@pytest.mark.parametrize(("way", "angle"), [((1, -0.1), -math.atan(0.1)), ((0, 0), 0)])
def test_a_small_turn_is_made_at_once(way, angle):
    dog = WORLD.step(situation(FLOCK, dog=(10, 10)), vector(*way, 30), KEY).dog
    assert_close(bearing(dog.heading), angle)
    assert_close(length(dog.position - 10), 0.39)


@pytest.mark.parametrize(("gap", "heading"), [(4.1, (0.8, 0.6)), (3.9, (0, 1)), (-3, (0.8, 0.6))])
def test_the_dog_goes_round_a_sheep_within_4(gap, heading):
    state = situation([(20 + gap, 40)], dog=(20, 40), heading=(0.8, 0.6))
    assert_close(WORLD.step(state, vector(0.8, 0.6, 0), KEY).dog.heading, heading)


def test_the_published_inputs():
    state = situation(FLOCK, dog=(31, 28), obstacles=obstacles())
    sheep = state.sheep._replace(stride=vector(0.156, 0.26, 0.26, 0.26, 0.26))
    world = Sheepdog("farm", senses="extended")
    seen = world.observe(state._replace(sheep=sheep, drift=vector(0.078, -0.104)))
    inputs = torch.cat([seen[group] for group in world.inputs])
    expected = [
        *(8 / 40, 16 / 40, -1 / 40, 16 / 40, 67.5 / 40, -4 / 40),
        *(9 / (2.2 * 4 ** (2 / 3)) - 1, 0.8, 9 / 40, 12 / 40, 1.5),
        *(14 / 40, -10 / 40, (math.hypot(14, 10) - 8) / 10, 0.6, 0.5),
        *(-1 / 40, 16 / 40, 0.6, -0.8),
    ]
    assert_close(inputs, expected)
    assert list(WORLD.inputs) == list(world.inputs)[:-2]


@pytest.mark.parametrize(("dog", "seen"), [((65, 45), (-5 / 40, 0, 0.5)), ((10, 70), (0, 0, 2))])
def test_the_nearest_obstacle_may_be_the_wall_or_out_of_sight(dog, seen):
    assert_close(WORLD.observe(situation(FLOCK, dog, obstacles=obstacles()))["obstacle"], seen)


def test_keen_senses_see_a_mirrored_field_alike_and_act_in_the_mirror():
    world, action = Sheepdog("farm", senses="keen"), vector(0.3, 1, 0)

    def play(y):
        layout = obstacles((45, y(18), 8), sorted([(55, y(30)), (55, y(50))]))
        points = [(x, y(height)) for x, height in FLOCK]
        state = situation(points, (52, y(29)), (0.8, y(40.6) - 40), layout)
        seen = world.observe(state)
        assert all(len(seen[group]) == len(names) for group, names in world.inputs.items())
        return torch.cat([seen[group] for group in world.inputs]), world.step(state, action, KEY)

    (inputs, state), (mirrored_inputs, mirrored) = play(lambda y: y), play(lambda y: 80 - y)
    torch.testing.assert_close(inputs, mirrored_inputs)
    torch.testing.assert_close(state.dog.wish, mirrored.dog.wish * vector(1, -1))


def test_drift_is_the_centroids_move_even_as_a_sheep_is_penned():
    before = situation([(95.95, 40), (95.95, 39), (80, 40), (82, 47)], dog=(70, 40))
    before = before._replace(traits=before.traits._replace(sociability=torch.zeros(4)))
    after = WORLD.step(before, STAY, KEY)
    assert after.sheep.loose.tolist() == [False, False, True, True]
    moved = after.sheep.position[2:].mean(0) - before.sheep.position.mean(0)
    assert_close(after.drift, moved.tolist())


def test_the_score_and_the_metrics():
    ticks = torch.tensor(600, dtype=torch.int32)
    half = situation([(46.5, 40), (100, 40)], dog=(10, 10))._replace(ticks=ticks)
    full = situation([(97, 40), (100, 40)], dog=(10, 10))._replace(ticks=ticks)
    assert [WORLD.done(half), WORLD.done(full)] == [False, True]
    assert_close(WORLD.fitness(half), 0.5 + 0.15)
    assert_close(WORLD.fitness(full), 1 + 0.75 + 0.3)
    assert WORLD.metrics(half)["seconds"].isnan()
    assert [WORLD.metrics(full)[name] for name in ("full_pen", "penned", "seconds")] == [1, 2, 10]


@pytest.mark.parametrize(
    ("dog", "heading", "shares"),
    [
        ((34, 70), (0, -1), {"behind", "drive"}),
        ((34, 53), (-0.6, -0.8), {"behind", "collect"}),
        ((46, 54), (1, 0), {"near", "neither"}),
        ((26, 44), (-1, 0), {"behind", "near", "drive"}),  # at a spot, the better heading wins
    ],
)
def test_every_sixth_tick_is_read(dog, heading, shares):
    state, stride = situation(FLOCK, dog, heading), Stride(vector(*heading), torch.tensor(0.0))
    sixth, seventh = (
        WORLD.step(state._replace(ticks=state.ticks + tick), stride, KEY) for tick in (6, 7)
    )
    metrics = WORLD.metrics(sixth)
    assert {n for n in ("behind", "near", "drive", "collect", "neither") if metrics[n]} == shares
    assert seventh.tally.samples == 0


def test_the_scene_shows_the_spots_and_the_chosen_direction():
    state = WORLD.step(situation(FLOCK, (10, 10), obstacles=obstacles()), vector(0, 1, 0), KEY)
    overlays = {shape.overlay for shape in WORLD.scene(state).shapes}
    assert overlays == {None, "collect", "drive", "direction", "reading", "trail"}
