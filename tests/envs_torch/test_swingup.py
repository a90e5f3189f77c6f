import math

import pytest
import torch

import neuroevo
from envs_torch import random
from envs_torch.settings import SettingError
from envs_torch.swingup import SwingUp, SwingUpState
from neuroevo.engines import Stream, episode_keys

KEYS = episode_keys(0, Stream.TEST, 20_000)


def state(position=0.0, velocity=0.0, angle=0.0, spin=0.0):
    return SwingUpState(*torch.tensor([position, velocity, angle, spin, 0.0, 0.0]))


def step(before, push):
    return SwingUp().step(before, torch.as_tensor(push)[None], None)


def test_a_push_on_an_upright_pole():
    after = step(state(), 1.0)
    assert torch.stack(after).tolist() == pytest.approx([0, 0.16, 0, 0.4, 10, 1])
    assert step(state(), 7.0) == after


def test_the_reward_comes_from_the_new_state_even_off_the_track():
    after = step(state(position=2.39, velocity=2, angle=1, spin=10), 0.0)
    reward = (1 + math.cos(1.1)) / 2 * math.cos(math.pi * 2.41 / 4.8)
    assert float(after.score) == pytest.approx(reward, abs=1e-6)
    assert SwingUp().done(after)
    assert SwingUp().metrics(after) == {"off_track": True, "upright": False}


def test_the_starts():
    easy, hard = (torch.stack(SwingUp(hard).reset(KEYS, 1)[:4], 1) for hard in (False, True))
    hanging = torch.tensor([0, 0, math.pi, 0])
    spread = torch.tensor([2.4, 10, math.pi / 2, 10])
    torch.testing.assert_close(easy.mean(0), hanging, atol=0.01, rtol=0)
    torch.testing.assert_close(easy.std(0), torch.full((4,), 0.2), atol=0.01, rtol=0)
    torch.testing.assert_close(hard.amin(0), hanging - spread, atol=0.01, rtol=0)
    torch.testing.assert_close(hard.amax(0), hanging + spread, atol=0.01, rtol=0)


def test_the_picture_shows_the_pole_falling_away_from_a_push():
    pushed = state()
    for _ in range(10):
        pushed = step(pushed, 1.0)
    [pole] = [shape for shape in SwingUp().scene(pushed).shapes if shape.color == "#ffd166"]
    (hinge_x, _), (tip_x, _) = pole.points
    assert pushed.position > 0
    assert tip_x < hinge_x


def test_an_episode_needs_a_step():
    with pytest.raises(SettingError, match="steps"):
        SwingUp(steps=0)


def test_the_keys_push_the_cart():
    act = SwingUp().controls.action
    pushes = [act(state(), keys).item() for keys in (["ArrowLeft"], [], ["ArrowRight"])]
    assert pushes == [-1, 0, 1]


def doomed(start):
    """Whether the centre of mass, braked with full force, still carries the cart off the track."""
    side = torch.tensor([[1.0], [-1.0]])
    arm = 0.15  # the furthest that the centre of mass gets from the cart
    centre = side * (start.position - arm * start.angle.sin())
    speed = side * (start.velocity - arm * start.spin * start.angle.cos())
    lost = torch.zeros_like(centre, dtype=torch.bool)
    for step in range(120):
        friction = 0.1 * (centre + arm - side * start.position)  # its whole impulse so far, at most
        centre = centre + 0.01 * (speed - 10 * 0.01 * step - friction)
        lost |= centre - arm > 2.4
    return lost.any(0)


def test_no_force_saves_three_hard_starts_in_ten():
    assert doomed(SwingUp(hard=True).reset(KEYS, 1)).float().mean() == pytest.approx(
        0.307, abs=0.005
    )


def test_the_hard_champion_saves_most_starts_that_can_be():
    [played] = neuroevo.compare(["champion:swingup-hard"], episodes=1000)
    assert played.subject.world == SwingUp(hard=True)
    reset_keys, _ = random.split(KEYS[:1000], 2)
    hopeless = doomed(played.subject.world.reset(reset_keys, 1))
    assert played.metrics["off_track"][hopeless].all()
    assert played.metrics["upright"][~hopeless].mean() > 0.93
