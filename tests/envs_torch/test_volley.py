"""What is ours in slime volleyball. tests/reference holds its steps to the original's."""

import pytest
import torch
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import random
from envs_torch.settings import SettingError
from envs_torch.volley import Body, Volley

KEY, STILL = random.seed_key(0), -torch.ones(2, 3)


def with_ball(*numbers):
    state = tree_map(lambda leaf: leaf[0], Volley().reset(KEY[None], 0))
    court = state.court._replace(ball=Body(*torch.tensor(numbers, dtype=torch.float32)))
    return state._replace(court=court, seen=court, wait=0 * state.wait)


@pytest.mark.parametrize(("x", "lead"), [(20, -1 - 0.8), (-7, 1 + 0.5)])
def test_a_miss_counts_by_its_distance_in_training_only(x, lead):
    world = Volley(miss_penalty=0.1)
    state = world.step(with_ball(x, 2.1, 0, -10), STILL, KEY)
    assert world.fitness(state).tolist() == pytest.approx([lead, -lead])
    for judged in (world.for_evaluation(), world.for_matches()):
        assert judged.fitness(state).abs().tolist() == [1, 1]


def test_a_negative_penalty_is_refused():
    with pytest.raises(SettingError, match="miss_penalty"):
        Volley(miss_penalty=-1)


def test_a_ball_at_a_slimes_very_centre_stays_finite():
    state = with_ball(12, 1.5, 0, 0)
    state = Volley().step(state._replace(wait=state.wait + 1), STILL, KEY)
    assert torch.stack(state.court.ball).isfinite().all()


@pytest.mark.parametrize(
    ("key", "dx", "dy"), [("ArrowLeft", -1, 0), ("ArrowRight", 1, 0), ("Space", 0, 1)]
)
def test_keys_move_the_right_slime_as_on_the_screen(key, dx, dy):
    world, state = Volley("baseline"), with_ball(0, 12, 0, 0)
    after = world.step(state, world.controls.action(state, {key}), KEY)
    [(x, y)], [(new_x, new_y)] = world.scene(state).agent_spots, world.scene(after).agent_spots
    assert torch.tensor([new_x - x, y - new_y]).sign().tolist() == [dx, dy]


def test_the_baseline_as_a_subject_is_the_worlds_opponent():
    words = {"episodes": 200}
    inside = neuroevo.evaluate("champion:volley", "env.opponent=baseline", **words)
    seated = neuroevo.evaluate("champion:volley", against="baseline:volley", **words)
    for side in seated["sides"].values():
        assert side["fitness"]["mean"] == pytest.approx(inside["fitness"]["mean"], abs=0.35)


def test_self_play_alone_learns_to_hold_off_the_baseline(tmp_path):
    run = neuroevo.train(
        "env=volley", "stop.generations=200", gif=False, out=tmp_path / "run", progress=False
    )
    assert neuroevo.evaluate(run, "env.opponent=baseline", episodes=200)["fitness"]["mean"] > 0
