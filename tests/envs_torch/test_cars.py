import math

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import neuroevo
from envs_torch import random
from envs_torch.cars import Cars, generator
from envs_torch.cars.car import GRIP, RADIUS, TIME_STEP, TOP_SPEED, Car, drive
from envs_torch.cars.rules import PATIENCE
from envs_torch.circuit import Circuit
from envs_torch.geometry import bearing, cross, length, wrap_angle
from envs_torch.raster import Raster
from scripts.drawn_tracks import draw_track

KEYS = random.fold(random.seed_key(0), torch.arange(24))


def first_state(world):
    return tree_map(lambda leaf: leaf[0], world.reset(KEYS[:1], 1))


def moved(world, state, position):
    """As if the car had got there in one step."""
    car = Car(position, state.car.heading, torch.zeros(2))
    return world.step(state._replace(car=car), torch.zeros(2), KEYS[0])


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    return Cars(track=str(draw_track("eight", 0, tmp_path_factory.mktemp("cars"))), laps=1)


def test_the_tyres_give_no_more_than_their_grip_and_no_step_jumps_a_wall():
    car = Car(torch.zeros(2), torch.tensor(0.0), torch.zeros(2))
    controls = [(0, 1)] * 400 + [(1, 1)] * 60 + [(-1, -1)] * 90
    speeds, slides = [], []
    for steering, throttle in controls:
        before, car = car, drive(car, *torch.tensor([steering, throttle]).float())
        assert length(car.velocity - before.velocity) <= GRIP * TIME_STEP + 1e-4
        assert length(car.position - before.position) <= RADIUS
        speeds.append(float(car.motion()[0]))
        slides.append(float(car.motion()[1]))
    assert max(speeds) == pytest.approx(TOP_SPEED, rel=0.02)
    assert min(slides) < -3  # outwards, in the right-hand bend
    assert speeds[-1] == pytest.approx(0, abs=1e-4)


def test_generated_tracks_differ_go_both_ways_and_depend_on_their_key_alone():
    states = Cars().reset(KEYS, 1)
    track = states.track
    assert len(track.length.unique()) == len(KEYS)
    assert set(cross(track.centre, track.centre.roll(-1, 1)).sum(1).sign().tolist()) == {-1, 1}
    for distances, centre in zip(track.distances, track.centre, strict=True):
        assert Raster(distances).clearance(centre).min() > generator.NARROWEST / 2 - 0.6
    alone = Cars().reset(KEYS[17:18], 1)
    for one, many in zip(tree_leaves(alone), tree_leaves(states), strict=True):
        assert torch.equal(one[0], many[17])


def test_only_the_whole_lap_finishes(eight):
    state = first_state(eight)
    for point in state.track.centre:
        state = moved(eight, state, point)
        assert not eight.done(state)
    state = moved(eight, state, state.track.centre[1])
    assert eight.done(state)
    assert eight.metrics(state)["laps"] == eight.metrics(state)["finished"] == 1


def test_going_to_and_fro_over_the_line_or_backwards_earns_nothing(eight):
    state = first_state(eight)
    for mark in [-2, 2] * 10:
        state = moved(eight, state, state.track.centre[mark])
    assert eight.fitness(state) == pytest.approx(2 / len(state.track.centre), abs=1e-3)
    for mark in range(PATIENCE):
        state = moved(eight, state, state.track.centre[-2 * mark % len(state.track.centre)])
    assert (eight.fitness(state), eight.done(state), state.crashed) == (0, True, False)


def test_turning_off_at_a_crossing_ends_the_run(eight):
    state = first_state(eight)
    centre, count = state.track.centre, len(state.track.centre)
    here, there = divmod(
        int(
            (torch.cdist(centre, centre) + torch.ones(count, count).tril(20) * 1e3)[
                :, :-10
            ].argmin()
        ),
        count - 10,
    )
    for mark in [*range(here), *range(there, there + 8)]:
        state = moved(eight, state, Circuit(centre).at(torch.tensor(mark)))
    assert state.crashed
    assert eight.fitness(state) < (here + 3) / count


def test_a_car_that_never_steers_meets_the_kerb_that_its_ray_saw():
    world = Cars()
    state = first_state(world)
    start, room = state.car.position, 50 * world.observe(state)["rays"][5]
    while not world.done(state):
        state = world.step(state, world.controls.action(state, ["ArrowUp"]), KEYS[0])
    assert state.crashed
    assert room / 2 < length(state.car.position - start) < room


def test_the_arrow_keys_steer_to_their_side():
    world = Cars()
    for key, side in (("ArrowLeft", -1), ("ArrowRight", 1)):
        state = start = first_state(world)
        for _ in range(15):
            state = world.step(state, world.controls.action(state, ["ArrowUp", key]), KEYS[0])
        assert 0 < side * wrap_angle(bearing(state.car.velocity) - start.car.heading) < math.pi / 2


def test_every_frame_holds_the_same_image(eight):
    state = first_state(eight)
    later = tree_map(torch.clone, moved(eight, state, state.track.centre[3]))
    assert eight.scene(state).shapes[0].pixels is eight.scene(later).shapes[0].pixels


def test_a_run_learns_a_picture_and_never_needs_the_file_again(tmp_path):
    picture, out = draw_track("plain", 0, tmp_path), tmp_path / "run"
    settings = "env=cars", f"env.track={picture}", "env.reverse=true", "validation.episodes=4"
    run = neuroevo.train(*settings, "stop.generations=6", gif=False, out=out, progress=False)
    scores = neuroevo.evaluate(run, episodes=4)
    assert scores["metrics"]["laps"]["mean"] == 3
    picture.unlink()
    assert neuroevo.evaluate(run, episodes=4) == scores
    [export] = neuroevo.export(run, tmp_path / "car.pt")
    assert neuroevo.evaluate(export, episodes=4)["metrics"] == scores["metrics"]
    assert neuroevo.resume(out, "stop.generations=7", progress=False).status["generation"] == 7


def test_the_sharpest_of_several_tracks_bends_more():
    def sharpest_turn(world):
        centre = world.reset(KEYS[:8], 1).track.centre
        headings = bearing(centre.roll(-3, 1) - centre)
        return wrap_angle(headings.roll(3, 1) - headings).abs().amax(1).mean()

    assert sharpest_turn(Cars(sharpest_of=8)) > 1.15 * sharpest_turn(Cars())
