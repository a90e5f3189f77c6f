"""The rules are plain Python, so these tests call them as they stand."""

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.flappy import Flappy, FlappyState

KEY = random.seed_key(0)
WORLD = Flappy()


def state(y=150.0, velocity=0.0, pipe_x=200.0, gaps=(100.0, 200.0, 80.0)):
    return FlappyState(*map(torch.tensor, (y, velocity, pipe_x, gaps, 0.0)))


def after(now, *keys):
    return WORLD.step(now, WORLD.controls.action(now, keys), KEY)


def test_a_flap_rises_45_pixels_and_a_fall_reaches_10_a_step():
    moments = [after(state(), "Space")]
    for _ in range(21):
        moments.append(after(moments[-1]))
    assert [float(now.velocity) for now in moments] == [*range(-9, 11), 10, 10]
    assert min(now.y for now in moments) == 150 - 45
    assert after(state(y=-48.0), "Space").velocity == 1


@pytest.mark.parametrize(
    ("y", "pipe_x", "crashed"),
    [
        (100, 60, False),
        (99, 60, True),
        (176, 60, False),
        (177, 60, True),
        (99, 91, False),
        (99, 90, True),
        (99, 6, True),
        (99, 5, False),
        (-80, 60, True),
        (379, 200, False),
        (380, 200, True),
    ],
)
def test_the_bird_is_a_box_of_34_by_24(y, pipe_x, crashed):
    assert WORLD.done(state(y=float(y), pipe_x=float(pipe_x))) == crashed


def test_pipes_come_every_36_steps_and_count_once():
    now, scored = tree_map(lambda leaf: leaf[0], WORLD.reset(KEY[None], 1)), []
    for step in range(1, 230):
        before, now = now, after(now)
        scored += [step] * int(now.pipes - before.pipes)
        if now.pipe_x > before.pipe_x:
            assert torch.equal(now.gaps[:2], before.gaps[1:])
    assert scored == [110, 146, 182, 218]


def test_gaps_span_the_usual_heights():
    gaps = WORLD.reset(random.fold(KEY, torch.arange(1000)), 1).gaps
    assert gaps.unique().tolist() == list(range(80, 222))


def test_it_sees_the_two_gaps_that_it_has_not_left_behind():
    assert WORLD.observe(state(pipe_x=8.0))["pipes"].tolist() == [-49, -12, 88]
    assert WORLD.observe(state(pipe_x=4.0))["pipes"].tolist() == [91, 88, -32]


def test_a_nearer_miss_scores_more_but_never_a_pipe():
    near, far = (WORLD.fitness(state(y=y, pipe_x=88.0)) for y in (180.0, 370.0))
    assert -1 < far < near < 0
