"""Staged moments of a day, each against numbers worked out from the rules."""

import math
from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.bees import Bees, Task, meadow, moves
from envs_torch.bees.vision import look
from envs_torch.settings import SettingError

T = torch.tensor
MONO = Bees(first_day=4200)
UNAIDED = replace(MONO, homing="network")
FULL_SPEED, FAR_AWAY = (1.0, 1.0), 5000.0


def stage(*bees, trees=(), flowers=(), world=MONO, **fields):
    """Bees at (x, y, degrees), out of the hive at mid-morning. All the others have crashed."""
    state = tree_map(lambda leaf: leaf[0].clone(), world.reset(random.seed_key(0)[None], 1))
    state.trees[:], state.tree_radii[:], state.flowers[:] = FAR_AWAY, 20, FAR_AWAY
    state.task[len(bees) :], state.left_hive[:] = Task.CRASHED, True
    state.move.fill_(100)
    for table, rows in (state.trees, trees), (state.flowers, flowers):
        table[: len(rows)] = T(rows).reshape(-1, 2)
    for bee, (x, y, degrees) in enumerate(bees):
        state.position[bee], state.heading[bee] = T([x, y]), math.radians(degrees)
    for name, value in fields.items():
        getattr(state, name).reshape(-1)[: len(bees)] = T(value)
    return look(state, world.vision, world.homing)


def fly(state, wings=FULL_SPEED, count=1, world=MONO):
    for _ in range(count):
        state = world.step(state, T(wings).expand(24, 2), T(0))
    return state


def pose(state, bee=0):
    return pytest.approx(
        (*state.position[bee].tolist(), math.degrees(state.heading[bee])), abs=0.01
    )


def test_meadows_keep_their_distances_and_do_not_depend_on_the_batch():
    keys = random.fold(random.seed_key(1), torch.arange(20))
    state = MONO.reset(keys, 1)
    assert torch.cdist(state.flowers.double(), state.trees.double()).min() >= 57
    assert min(torch.pdist(flowers.double()).min() for flowers in state.flowers) >= 8
    assert state.flowers.amin((0, 1)).tolist() == [140, 20]
    assert state.flowers.amax((0, 1)).tolist() == [889, 520]
    assert state.tree_radii.unique().tolist() == [18, 19, 20, 21, 22]
    assert torch.equal(MONO.reset(keys[7:8], 1).flowers[0], state.flowers[7])
    assert state.position[0, [0, 1, 23]].tolist() == [[25, 298], [52, 313], [79, 508]]


def test_the_day_grows_and_champions_play_the_longest_as_clones():
    world, key = Bees(genomes="per_bee"), random.seed_key(0)[None]
    assert [int(world.reset(key, k).day) for k in (1, 2, 38, 99)] == [500, 600, 4200, 4200]
    assert int(world.for_evaluation().reset(key, 1).day) == 4200
    assert not world.for_evaluation().genome_per_agent


def test_nobody_stirs_before_the_twelfth_move():
    state = fly(stage((400, 300, 0), move=10))
    assert pose(state) == (400, 300, 0)
    assert pose(fly(state)) == (401.5, 300, 0)


@pytest.mark.parametrize(
    ("wings", "world", "turn", "ahead", "aside"),
    [
        ((0.25, 0.5), MONO, 3.75, 0.75, 0),
        ((-1.0, -1.0), MONO, 0, 0.7, 0),
        ((1.0, -1.0), MONO, -12, 0.7, -3.5),
        ((0.0, 1.0), MONO, 11.25, 0.75, 3.75),
        ((0.0, 1.0), Bees(vision="stereo"), 11.25, 0.75, 1.5),
        ((0.0, 1.0), Bees(drift=False), 11.25, 0.75, 0),
    ],
)
def test_flight(wings, world, turn, ahead, aside):
    state = fly(stage((400, 300, 0), world=world), wings, world=world)
    step = complex(ahead, aside) * complex(
        math.cos(math.radians(turn)), math.sin(math.radians(turn))
    )
    assert pose(state) == (400 + step.real, 300 + step.imag, turn)
    assert state.flown[0] == pytest.approx(abs(step), abs=1e-3)


def test_one_eye_reads_obstacles_and_only_the_nearest_flower():
    def at(ray, distance):
        angle = math.radians(-120 + ray * 240 / 59)
        return 400 + distance * math.cos(angle), 300 + distance * math.sin(angle)

    flowers = [at(5, 63), at(20, 59), at(45, 58)]  # the last is behind the tree
    view = stage((400, 300, 0), trees=[at(45, 34)], flowers=flowers).view[0]
    assert view[45] == pytest.approx(-(1 - 14 / 70) / 3, abs=1e-4)
    assert view[20] == pytest.approx(56 / 70, abs=1e-4)
    assert (view > 0).sum() == 1
    assert not view[:20].any()


def test_bees_see_each_other_until_one_is_removed():
    pair = (400, 300, 0), (440, 300, 90)
    assert stage(*pair).view[0, 30] == pytest.approx(-(1 - 35.3 / 70) / 3, abs=2e-3)
    assert not stage(*pair, task=[Task.COLLECT, Task.STALLED]).view[0].any()


def test_two_eyes_read_kinds_in_mirrored_arcs():
    world = Bees(vision="stereo")
    ahead = world.observe(stage((400, 300, 0), trees=[(470, 300)], world=world))
    assert torch.equal(ahead["left_eye"][0], ahead["right_eye"][0].flip(0))
    assert ahead["left_eye"][0].unique().tolist() == pytest.approx([-0.4, 0])
    aside = world.observe(stage((400, 40, 0), (400, 90, 0), flowers=[(440, 70)], world=world))
    assert aside["left_eye"][0].unique().tolist() == pytest.approx([-0.6, 0])
    assert aside["right_eye"][0].unique().tolist() == pytest.approx([-1, 0, 0.2])


def test_any_point_of_the_outline_crashes():
    brushing, passing, walled = (400, 300, 0), (400, 400, 0), (885, 100, 0)
    state = fly(stage(brushing, passing, walled, trees=[(405.7, 275.4), (405.7, 375)]))
    assert state.task[:3].tolist() == [Task.CRASHED, Task.COLLECT, Task.CRASHED]


def test_a_bump_undoes_the_move_but_touching_bees_can_part():
    state = fly(stage((400, 300, 0), (419, 300, 0)), (0.7, 1.0))
    assert pose(state) == (400, 300, 0)
    assert state.flown[:2].tolist() == pytest.approx([0, 1.45], abs=1e-3)
    assert pose(fly(stage((400, 300, 0), (388, 300, 180)))) == (401.5, 300, 0)


def test_the_lowest_numbered_bee_gets_the_flower_and_sips_for_24_moves():
    state = fly(stage((400, 296, 0), (400, 304.5, 0), flowers=[(402, 300)]))
    assert state.nectar[:2].tolist() == [1, 0]
    assert not state.in_bloom[0]
    state = fly(state, count=24)
    assert pose(state) == (401.5, 296, 0)
    assert pose(fly(state)) == (403, 296, 0)


def test_a_bee_takes_one_flower_a_move():
    state = fly(stage((400, 300, 0), flowers=[(401, 296), (401, 304)]))
    assert state.in_bloom[:2].tolist() == [False, True]


def test_each_bee_stalls_after_its_own_patience():
    state, moving = stage((400, 300, 0), (500, 300, 0), (600, 300, 0)), torch.arange(24) < 3
    removed_after = {}
    for move in range(1, 70):
        state.position[2, 0] += 0.31  # 15.2 in its 50 moves
        state = moves.remove_stalled(state, moving)
        for bee in (state.task == Task.STALLED).nonzero()[:, 0].tolist():
            removed_after.setdefault(bee, move)
    assert removed_after == {0: 30, 1: 40}


def test_bees_that_linger_in_the_hive_are_removed():
    def task(y, move):
        state = stage((40, y, -90), left_hive=False, moves_made=40, move=move)
        return fly(state).task[0]

    assert task(300, move=100) == Task.STALLED
    assert task(400, move=499) == Task.COLLECT
    assert task(400, move=500) == Task.STALLED


def test_a_full_load_or_the_evening_sends_a_bee_home():
    def task(**fields):
        return fly(stage((400, 300, 0), **fields)).task[0]

    assert task(nectar=8) == task(move=3199) == task(day=3000, move=1999) == Task.HOME
    assert task(nectar=7) == task(move=3198) == task(day=2900, move=2500) == Task.COLLECT


def test_homing_steers_the_short_way_and_counts_as_flown():
    state = fly(stage((385, 460, -140), task=Task.HOME))
    assert pose(state) == (385 - 2.496, 460 - 1.664, -146.31)
    assert state.flown[0] == pytest.approx(3, abs=1e-3)
    assert fly(stage((400, 260, 10), task=Task.HOME)).heading[0] == pytest.approx(math.radians(40))
    assert fly(stage((60, 100, 30), task=Task.HOME)).position[0, 0] > 62  # off the roof first


def test_the_network_takes_over_near_obstacles_but_not_flowers():
    def speed(**things):
        return fly(stage((400, 260, 180), task=Task.HOME, **things)).flown[0].item()

    assert speed(trees=[(332, 260)]) == pytest.approx(1.5)
    assert speed(trees=[(330, 260)]) == speed(flowers=[(380, 260)]) == pytest.approx(3)


@pytest.mark.parametrize("wings", [FULL_SPEED, (0.25, 0.5), (1.0, -1.0)])
def test_a_bee_that_finds_its_own_way_home_sees_and_flies_as_a_forager_does(wings):
    homing, foraging = (
        fly(stage((400, 300, 10), trees=[(440, 340)], world=UNAIDED, task=task), wings, 3, UNAIDED)
        for task in (Task.HOME, Task.COLLECT)
    )
    assert homing.task[0] == Task.HOME
    assert homing.view.any()
    for field in "position", "heading", "view":
        assert torch.equal(getattr(homing, field), getattr(foraging, field))


def test_such_a_bee_can_crash_and_stall_and_is_guided_only_inside_the_hive():
    def after(moves, wings, *bee, **things):
        return fly(stage(bee, world=UNAIDED, task=Task.HOME, **things), wings, moves, UNAIDED)

    assert after(10, FULL_SPEED, 400, 300, 0, trees=[(440, 300)]).task[0] == Task.CRASHED
    assert after(30, (0.05, 1.0), 400, 300, 0).task[0] == Task.STALLED
    inside = after(2, FULL_SPEED, 91, 260, 180)
    assert inside.task[0] == Task.BED
    assert math.degrees(inside.heading[0]) == pytest.approx(150)


@pytest.mark.parametrize("vision", ["mono", "stereo"])
def test_the_compass_turns_with_the_bee_and_shows_the_door_only_on_homing(vision):
    world, facing_down = replace(UNAIDED, vision=vision), (385, 260, 90)
    seen = world.observe(stage(facing_down, facing_down, world=world, task=[Task.HOME, 0]))
    assert [(group, value.shape[1]) for group, value in seen.items()] == [
        (group, len(names)) for group, names in world.inputs.items()
    ]
    for group, expected in {
        "door": [(0, 1), (0, 0)],
        "sun": [(0, -0.25)] * 2,
        "middle": [(0.1191, -0.9929)] * 2,
        "middle_offset": [(15 / 300, -125 / 300)] * 2,
        "task": [(1,), (0,)],
    }.items():
        assert torch.allclose(seen[group][:2], T(expected).float(), atol=1e-4), group


def test_a_bee_flies_to_the_last_bed_turns_upright_and_sleeps():
    state, tasks = stage((91, 262, 180), task=Task.HOME, nectar=5), []
    while not MONO.done(state):
        state = fly(state)
        tasks.append(int(state.task[0]))
        if tasks.count(Task.BED) == 8:
            state.position[0, 1] += 220  # skip most of the way
    assert list(dict.fromkeys(tasks)) == [Task.HOME, Task.BED, Task.ORIENT, Task.SLEEP]
    assert pose(state) == (79, 508, -90)
    metrics = MONO.metrics(state)
    assert (MONO.fitness(state), metrics["delivered"], metrics["asleep"]) == (5, 5, 1)


def test_the_lowest_numbered_bee_gets_the_bed():
    state = fly(stage((85, 501, 130), (70, 508, 0), task=Task.BED))
    assert state.task[:2].tolist() == [Task.ORIENT, Task.BED]
    assert state.beds_taken == 1


def test_the_last_flower_ends_the_day_or_recalls_the_bees():
    state = stage((400, 300, 0))
    state.in_bloom[:] = False
    recalling = replace(MONO, last_flower="recall")
    assert MONO.done(state)
    assert not recalling.done(state)
    assert fly(state, world=recalling).task[0] == Task.HOME


def test_the_published_fitness():
    state = stage(
        (30, 290, 0),
        (60, 400, 0),
        (300, 300, 0),
        (300, 400, 0),
        (*meadow.BEDS[4], -90),
        task=[Task.COLLECT] * 3 + [Task.CRASHED, Task.SLEEP],
        nectar=[0, 0, 0, 2, 8],
        flown=50.0,
    )
    fitness = Bees(genomes="per_bee").fitness(state)
    assert fitness[:5].tolist() == [0, 50, 1050, 21050, 82050]


@pytest.mark.parametrize("world", [MONO, Bees(vision="stereo")])
def test_the_scene_has_its_layers(world):
    state = stage((400, 260, 0), trees=[(450, 280)], world=world, task=Task.HOME, nectar=8)
    overlays = {shape.overlay for shape in world.scene(state).shapes}
    assert overlays == {None, "rays", "trails", "map", "nectar", "way_points"}


def test_a_bee_that_finds_its_own_way_shows_a_needle_and_no_way_point():
    shapes = UNAIDED.scene(stage((400, 260, 0), world=UNAIDED, task=Task.HOME)).shapes
    assert "way_points" not in {shape.overlay for shape in shapes}
    needle = next(shape for shape in shapes if shape.overlay == "compass")
    assert needle.points[1] == pytest.approx((370, 260))


def test_drawn_rays_end_on_what_they_meet():
    shapes = MONO.scene(stage((400, 260, 0), trees=[(450, 280)])).shapes
    ends = [shape.points[1] for shape in shapes if shape.overlay == "rays"]
    assert [math.dist(end, (450, 280)) for end in ends] == pytest.approx([20] * 6, abs=0.01)


@pytest.mark.parametrize(
    "setting", [{"vision": "x"}, {"homing": "x"}, {"first_day": 0}, {"sleep_reward": math.nan}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        Bees(**setting)
