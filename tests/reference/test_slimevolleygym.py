"""Our slime volleyball against the original: `pip install --no-deps slimevolleygym==0.1.0`."""

from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import random
from envs_torch.volley import Body, Volley, VolleyState, baseline
from envs_torch.volley.state import LIVES, Court
from neuroevo.plain import playable
from scripts import volley_results
from scripts.slimevolley_original import import_original

pytestmark = pytest.mark.skipif(not find_spec("slimevolleygym"), reason="needs slimevolleygym")


def numbers_of(env):
    """The original's whole state, in the order of ours."""
    game = env.game
    right, left, ball = game.agent_right, game.agent_left, game.ball
    court = [
        [right.x, right.y, right.vx, right.vy],
        [-left.x, left.y, -left.vx, left.vy],
        [ball.x, ball.y, ball.vx, ball.vy],
    ]
    return {
        "court": court,
        "right_sees": right.getObservation().reshape(3, 4),
        "left_sees": left.getObservation().reshape(3, 4),
        "counts": [game.delayScreen.life, LIVES - left.life, LIVES - right.life],
        "memory": env.policy.outputState,
    }


def state_of(numbers):
    def court(rows):
        right, left, ball = (Body(*body.float().T) for body in rows.unbind(1))
        return Court(right._replace(x=rows[:, 0, 0]), left._replace(x=rows[:, 1, 0]), ball)

    seen = court(10 * numbers["right_sees"][:, [0, 2, 1]])
    counts, memory = numbers["counts"].int().T, numbers["memory"].float()
    return VolleyState(court(numbers["court"]), seen, *counts, torch.zeros(len(memory)), memory)


@cache
def recorded():
    """The baseline against a copy that at times holds random buttons down, up to the walls."""
    original, chance, steps = import_original(), np.random.RandomState(0), []
    for seed in range(12):
        env, copy = original.SlimeVolleyEnv(), original.BaselinePolicy()
        env.seed(seed)
        seen, done, held = env.reset(), False, None
        while not done:
            if chance.rand() < (0.01 if held is None else 0.08):
                held = chance.randn(3) if chance.rand() < 0.7 else None
            action, before = copy.predict(seen) if held is None else held, numbers_of(env)
            seen, reward, done, _ = env.step(action)
            played = {"actions": [action, env.policy._getAction()], "reward": reward, "done": done}
            steps.append((before, played, numbers_of(env)))
    return [
        {key: torch.tensor(np.array([row[key] for row in rows])) for key in rows[0]}
        for rows in zip(*steps, strict=True)
    ]


def test_the_recording_holds_every_kind_of_event():
    before, played, after = recorded()
    (x, y, vx, vy), (_, _, last_vx, last_vy) = after["court"][:, 2].T, before["court"][:, 2].T
    flying = played["reward"] == 0
    turned, lifted = flying & (vx * last_vx < 0), flying & (vy > last_vy + 3)
    events = {
        "a point won": played["reward"] > 0,
        "a point lost": played["reward"] < 0,
        "off the right wall": turned & (x > 23.49),
        "off the left wall": turned & (x < -23.49),
        "off the fence": turned & ((x.abs() - 1.00333).abs() < 1e-4),
        "off the fence's top": lifted & (torch.hypot(x, y - 3.5) < 1.1),
        "off the right slime": lifted & (x > 3),
        "off the left slime": lifted & (x < -3),
        "top speed": (torch.hypot(vx, vy) - 22.5).abs() < 1e-9,
        "a slime at the fence": after["court"][:, 0, 0] == 2,
        "a slime at the wall": after["court"][:, 0, 0] == 22.5,
    }
    assert not [name for name, happened in events.items() if not happened.any()]


@pytest.mark.parametrize("opponent", ["genome", "baseline"])
def test_every_step_matches(opponent):
    before, played, after = recorded()
    world, actions = playable(Volley(opponent)), played["actions"].float()
    keys = random.fold(random.seed_key(0), torch.arange(len(actions)))
    ours = torch.vmap(world.step)(
        state_of(before), actions if world.agents else actions[:, 0], keys
    )
    theirs = state_of(after)._replace(missed=ours.missed)
    if world.agents:
        theirs = theirs._replace(baseline_memory=ours.baseline_memory)
    scored = played["reward"] != 0  # and then each serves with its own random numbers
    ball = ours.court.ball._replace(
        vx=torch.where(scored, theirs.court.ball.vx, ours.court.ball.vx),
        vy=torch.where(scored, theirs.court.ball.vy, ours.court.ball.vy),
    )
    ours = ours._replace(court=ours.court._replace(ball=ball))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    assert torch.equal(ours.court.right.x, theirs.court.right.x)

    views = torch.stack(list(torch.vmap(world.observe)(ours).values()), -2)
    expected = torch.stack([after["right_sees"], after["left_sees"]], 1).float()
    torch.testing.assert_close(
        views, expected[:, : 2 if world.agents else 1].squeeze(1), atol=1e-4, rtol=0
    )
    lives_ran_out = after["counts"][:, 1:].amax(1) == LIVES
    assert torch.equal(torch.vmap(world.done)(ours), lives_ran_out)
    assert played["done"][lives_ran_out].all()


def test_the_start_and_the_limits_match():
    original, world = import_original(), Volley()
    env, starts = original.SlimeVolleyEnv(), []
    env.seed(0)
    for _ in range(2000):
        env.reset()
        starts.append(numbers_of(env))
    theirs = state_of({key: torch.tensor(np.array([n[key] for n in starts])) for key in starts[0]})
    ours = world.reset(random.fold(random.seed_key(0), torch.arange(2000)), 0)
    spread = tree_map(lambda leaf: leaf.float().aminmax(dim=0)[:], (ours, theirs))
    torch.testing.assert_close(*spread, atol=0.15, rtol=0)
    assert world.max_steps == env.t_limit
    policy = original.BaselinePolicy()
    assert np.array_equal(baseline.WEIGHTS, policy.weight)
    assert np.array_equal(baseline.BIASES, policy.bias)


def test_the_champions_export_beats_the_original_baseline(tmp_path):
    neuroevo.export("champion:volley", tmp_path / "volley.pt")
    scores = volley_results.play(tmp_path / "volley.pt", range(20))
    assert 0.6 < np.mean(scores) < 2.6
