"""The scenes of `env=gym`."""

import io
from contextlib import nullcontext

import gymnasium
import numpy as np
import PIL.Image
import pytest
import torch

from envs_torch.scene import Image, Text
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.environment_pool import reusing_environments
from neuroevo.gym.as_world import GymTask
from neuroevo.policies.mlp import MLP
from tests.engines.moments import record
from tests.gym.simulators import Simulator, register


def states_of(world):
    engine = Engine(world, MLP(world, ()))
    genome = torch.randn(engine.policy.genes, generator=torch.Generator().manual_seed(1))
    return [
        one.state
        for one in record(engine, genome, engine.reset(episode_keys(0, Stream.TEST, 1)), 0)
    ]


def pixels_of(scene):
    [image] = [shape for shape in scene.shapes if isinstance(shape, Image)]
    return np.asarray(PIL.Image.open(io.BytesIO(image.pixels)).convert("RGB"))


def drawing(self, render_mode=None):
    Simulator.__init__(self)


@pytest.mark.parametrize("context", [nullcontext, reusing_environments])
def test_a_scene_holds_the_environments_own_picture_in_any_order(context, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    world = GymTask("CartPole-v1", steps=7)
    states = states_of(world)
    with gymnasium.make("CartPole-v1", render_mode="rgb_array") as env:
        env.reset(seed=int(states[0].seed))
        frames = [env.render()]
        for outputs in states[-1].actions:
            env.step(int(outputs.argmax()))
            frames.append(env.render())
    assert not np.array_equal(frames[5], frames[6])
    with context():
        for step in (5, 6, 0, 7, 2, 3):
            assert np.array_equal(pixels_of(scene := world.scene(states[step])), frames[step])
    assert scene.steps_per_second == 50


@pytest.mark.parametrize(
    "frame",
    [np.eye(2), np.eye(2, dtype=bool)[..., None], [[[255] * 3, [0] * 3], [[0] * 3, [255] * 3]]],
)
def test_a_small_grid_of_any_type_is_drawn_sharp(frame, monkeypatch):
    kind = register(monkeypatch, __init__=drawing, render=lambda _: frame)
    world = GymTask("Sim-v0")
    pixels = pixels_of(world.scene(states_of(world)[1]))
    assert np.array_equal(pixels[..., 0], 255 * np.kron(np.eye(2), np.ones((120, 120))))
    assert kind.alive == 0


def unrepeatable(self):
    return np.float32([type(self).made, 0]), {}


@pytest.mark.parametrize(
    ("attributes", "why"),
    [
        ({}, "render_mode"),
        ({"__init__": drawing}, "NotImplementedError"),
        ({"__init__": drawing, "render": lambda _: None}, "no rgb_array"),
        ({"__init__": drawing, "render": lambda _: np.eye(2), "start": unrepeatable}, "not repeat"),
    ],
)
def test_otherwise_it_shows_bars_and_says_why(attributes, why, monkeypatch):
    kind = register(monkeypatch, **attributes)
    world = GymTask("Sim-v0")
    shapes = world.scene(states_of(world)[0]).shapes
    assert why in " ".join(shape.text for shape in shapes if isinstance(shape, Text))
    assert not any(isinstance(shape, Image) for shape in shapes) and kind.alive == 0
