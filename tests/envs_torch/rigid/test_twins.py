"""The lander and the walker against Gymnasium itself."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import random
from envs_torch.lander import Lander
from envs_torch.walker import Walker, ground

pytest.importorskip("Box2D")

from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics
from gymnasium.envs.box2d.lunar_lander import heuristic

from tests.envs_torch.rigid.side_by_side import (
    KEY,
    begin,
    for_twin,
    observed,
    side_by_side,
    twin_kernel,
)

FLAGS = [8, 13]  # among the walker's observations


@pytest.mark.parametrize("world", [Lander(), Walker()], ids=["lander", "walker"])
def test_the_first_observation_is_gymnasiums(world):
    _, real, states = begin(world, list(range(8)))
    assert abs(torch.vmap(partial(observed, world))(states).numpy() - real).max() < 0.005


@pytest.mark.parametrize("continuous", [False, True])
def test_gymnasiums_heuristic_flies_and_lands_alike(continuous):
    world = Lander(continuous)
    real, twin = side_by_side(world, lambda env: partial(heuristic, env), list(range(20)), 400)
    flights = np.array([abs(a[:60] - b[:60]).max(0) for a, b in zip(real, twin, strict=True)])
    assert np.median(flights[:, :-1], 0).max() < 0.002
    assert np.median(flights[:, -1]) < 0.05  # of the score so far
    assert np.median([abs(a[-1, -1] - b[-1, -1]) for a, b in zip(real, twin, strict=True)]) < 3
    assert abs(np.median([len(a) - len(b) for a, b in zip(real, twin, strict=True)])) <= 3


def test_a_lander_with_no_engines_crashes_alike():
    real, twin = side_by_side(Lander(), lambda env: lambda seen: 0, list(range(20)), 200)
    assert np.mean([len(a) == len(b) for a, b in zip(real, twin, strict=True)]) >= 0.8
    assert np.median([abs(a[-1, -1] - b[-1, -1]) for a, b in zip(real, twin, strict=True)]) < 1


def test_the_walker_follows_gymnasium_for_ten_steps_from_all_through_a_walk():
    world, moments, actions, expected = Walker(), [], [], []
    (env,), (seen,), states = begin(world, [0])
    control, parts = (
        BipedalWalkerHeuristics().step_heuristic,
        [*env.legs[:2], env.hull, *env.legs[2:]],
    )
    for _ in range(400):
        moments.append(
            [[*b.worldCenter, b.angle, *b.linearVelocity, b.angularVelocity] for b in parts]
        )
        actions.append(for_twin(action := control(seen)))
        seen, reward, *_ = env.step(action)
        expected.append([*seen, reward])
    starts, moments, expected = (
        torch.arange(10, 390, 5),
        torch.tensor(moments),
        torch.tensor(expected),
    )
    now = tree_map(lambda leaf: leaf.expand(1, len(starts), *leaf.shape[1:]), states)
    for step in range(-3, 10):  # the first three only warm the solver
        if step <= 0:
            real = moments[None, starts + step]
            motion = {"position": real[..., :2], "velocity": real[..., 3:5]}
            bodies = now.bodies._replace(angle=real[..., 2], spin=real[..., 5], **motion)
            now = now._replace(bodies=bodies, score=0 * now.score)
        given = torch.stack(actions)[None, starts + step]
        now, seen, _ = twin_kernel(world)(now, given, KEY.view(1, 1))
    errors = (seen[0] - expected[starts + 9, :-1]).abs()
    assert errors.median(0).values.max() < 0.01
    assert errors[:, FLAGS].mean() < 0.15
    rewards = expected[starts[:, None] + torch.arange(10), -1].sum(1)
    assert (now.score[0] - rewards).abs().median() < 0.01


@pytest.mark.parametrize("name", ["lander", "walker"])
def test_a_champion_scores_in_gymnasium_as_it_does_here(name):
    real = neuroevo.evaluate(f"champion:{name}", "env=gym", episodes=5)["fitness"]["median"]
    assert real > {"lander": 250, "walker": 300}[name]


def test_the_walkers_ground_rolls_as_gymnasiums_does():
    (env,), _, _ = begin(Walker(), [0])
    real = torch.tensor([env.reset() and env.terrain_y for _ in range(200)])
    ours = ground.heights(random.fold(KEY, torch.arange(1000)))
    for measure in (torch.std, lambda h: h.diff().std(), lambda h: (h.diff() == 0).float().mean()):
        assert measure(ours).item() == pytest.approx(measure(real).item(), rel=0.06)


def test_training_settings_never_reach_the_judging():
    assert Walker(900, 3, 2, 50, 0.5).for_evaluation() == Walker(900)
    assert Lander(True, 900, 3, 2).for_evaluation() == Lander(True, 900)
