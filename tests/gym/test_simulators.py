"""Environments that hold a resource, or that keep loosely to Gymnasium's interface."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import neuroevo
from neuroevo import UserError
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.environment_pool import reusing_environments
from neuroevo.gym.as_world import GymTask
from neuroevo.gym.as_world.actions import decoder
from neuroevo.policies.mlp import MLP
from neuroevo.schema import build
from tests.gym.simulators import ONES, Simulator, register
from tests.runs.helpers import edit

WORDS = "env=gym", "env.id=Sim-v0", "policy.hidden=[]", "search.population=8", "episodes=1"
TINY = *WORDS, "validation.episodes=2", "stop.generations=2"
EAGER = {"fuse_policy": False}  # which keeps several copies alive in one process
LARGEST = np.finfo(np.float32).max


def scores(**settings):
    world = build(GymTask, {"id": "Sim-v0", **settings})
    engine = Engine(world, MLP(world, ()))
    episodes = engine.reset(episode_keys(0, Stream.TEST, 3))
    return engine.play(torch.zeros(1, engine.policy.genes), episodes).fitness[0].tolist()


@pytest.mark.parametrize("copies", [1, 3])
def test_no_command_exceeds_the_copies_or_leaves_one_open(copies, tmp_path, monkeypatch):
    kind = register(monkeypatch, capacity=copies)
    words = *TINY, f"env.copies={copies}", f"env.fuse_policy={copies == 1}"
    run, levels = tmp_path / "run", "env.options.level=1,2"
    for command in (
        lambda: neuroevo.train(*words, out=run, progress=False),
        lambda: neuroevo.resume(run, "stop.generations=3", progress=False),
        lambda: neuroevo.compare([run, run], episodes=4),
        lambda: neuroevo.ablate(run, episodes=2),
        lambda: neuroevo.replay(run, tmp_path / "replay.html"),
        lambda: neuroevo.export(run, tmp_path / "top.pt", top=2),
        lambda: neuroevo.sweep(*words, levels, "gif=false", out=tmp_path / "s", progress=False),
    ):
        made = kind.made
        command()
        assert kind.made > made and kind.alive == 0
    assert kind.most == copies


def test_environments_are_reused_within_the_limit(monkeypatch):
    kind = register(monkeypatch, capacity=2)
    with reusing_environments():
        assert scores(copies=2, **EAGER) == scores(copies=2, **EAGER) == [-1.5] * 3
        assert (kind.made, kind.alive) == (2, 2)
        scores(copies=1, options={"level": 1})
        assert (kind.made, kind.alive) == (3, 1)
    assert kind.alive == 0


@pytest.mark.parametrize(
    ("error", "raised"), [(OSError, UserError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_all_are_closed_after_an_error(error, raised, monkeypatch):
    def answer(self, action):
        raise error("the simulator has gone")

    kind = register(monkeypatch, answer=answer)
    with reusing_environments():
        with pytest.raises(raised, match="the simulator has gone") as caught:
            scores(**EAGER)
        assert (kind.most, kind.alive) == (3, 0)
    assert raised is error or f"step raised OSError at {__file__}:" in str(caught.value)


def test_a_copy_too_many_names_the_setting(monkeypatch):
    kind = register(monkeypatch, capacity=2)
    with pytest.raises(UserError, match=r"copy 3 .* the port is taken.* env\.copies=2"):
        scores(**EAGER)
    assert kind.alive == 0


@pytest.mark.parametrize(
    "result",
    [
        (ONES, np.float32([2]), True, False, {}),
        ([1, 1], [[2]], 1, 0, {}),
        (np.full((1, 2), 9.0), torch.tensor([2.0]), np.array([False]), np.array([True]), {}),
        [torch.ones(2), np.int8(2), None, torch.tensor(True), None],
    ],
)
def test_what_gymnasium_only_warns_about_plays(result, monkeypatch):
    register(monkeypatch, answer=lambda *_: result)
    assert scores() == [2] * 3


CHOICE = {"observation_space": spaces.Discrete(2, start=1), "start": lambda _: (np.ones(1), {})}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"start": lambda _: np.ones(3)}, r"reset must return \(observation, info\)"),
        ({"start": lambda _: ONES}, r"reset must return \(observation, info\)"),
        ({"start": lambda _: None}, r"reset must return \(observation, info\)"),
        ({"start": lambda _: (np.ones(3), {})}, r"of the space Box.* shape \(3,\)"),
        ({"reset": lambda _: (ONES, {})}, "reset raised TypeError.* 'seed'"),
        ({"answer": lambda *_: (ONES, 1, True, {})}, "step must return .* truncated, info"),
        ({"answer": lambda *_: (ONES, ONES, True, False, {})}, "reward must be one number"),
        ({"answer": lambda *_: (ONES, None, True, False, {})}, "reward must be one number"),
        ({"answer": lambda *_: (ONES, 1, ONES, False, {})}, "terminated must be one number"),
        (CHOICE | {"answer": lambda *_: (0, 1, True, False, {})}, "step .* Discrete.* not 0"),
        ({"action_space": spaces.Text(3)}, "cannot act in Text"),
    ],
)
def test_the_rest_gets_a_line(attributes, message, monkeypatch):
    kind = register(monkeypatch, **attributes)
    with pytest.raises(UserError, match=f"Sim-v0.*{message}") as caught:
        scores()
    assert "\n" not in str(caught.value) and kind.alive == 0


@pytest.mark.parametrize("size", [1, 3])
def test_an_observation_of_another_size_is_not_broadcast(size, monkeypatch):
    register(monkeypatch, answer=lambda *_: (np.ones(size, np.float32), 1, False, False, {}))
    with pytest.raises(UserError, match="of the space Box"):
        scores()


def test_an_action_with_huge_bounds_is_learnt(tmp_path, monkeypatch):
    register(monkeypatch, action_space=spaces.Box(-LARGEST, LARGEST, (1,)))
    words = *TINY, "search.population=16", "stop.generations=20", "gif=false"
    assert neuroevo.train(*words, out=tmp_path, progress=False).score > -0.1


def test_outputs_count_from_the_allowed_action_nearest_zero_where_a_bound_is_missing():
    low, high = [-1e10, 0, 100, -np.inf, 2.4e9, 0], [1e10, LARGEST, np.inf, -3, 2.5e9, 1e6]
    space = spaces.Box(np.array(low), np.array(high), dtype=np.float64)
    outputs = np.float32([0.5, 0.5, 0.5, -0.5, 0.5, 0.5])
    assert decoder(space)(outputs).tolist() == [0.5, 0.5, 100.5, -3.5, 2.475e9, 7.5e5]
    literal = [5e9, 0.75 * float(LARGEST), 100, -3, 2.475e9, 7.5e5]
    assert decoder(space, None)(outputs).tolist() == literal


def test_a_run_makes_its_environments_once(tmp_path, monkeypatch):
    kind, made = register(monkeypatch), []
    for generations in (1, 4):
        before, out = kind.made, tmp_path / str(generations)
        neuroevo.train(*TINY, f"stop.generations={generations}", out=out, progress=False)
        made.append(kind.made - before)
    assert made[0] == made[1]


def test_a_run_stored_without_a_largest_bound_plays_as_it_did(tmp_path, monkeypatch):
    register(monkeypatch, action_space=spaces.Box(-1e9, 1e9, (1,)))
    run = neuroevo.train(*TINY, "env.largest_bound=null", "gif=false", out=tmp_path, progress=False)

    def older(content):
        del content.get("config", content)["env"]["largest_bound"]
        return content

    for name in ("config.yaml", "best.pt", "checkpoint.pt"):
        edit(tmp_path / name, older)
    assert neuroevo.evaluate(run, episodes=2)["fitness"]["mean"] == run.score
    resumed = neuroevo.resume(run, "stop.generations=3", progress=False)
    assert neuroevo.load(resumed).world.largest_bound is None


def test_an_environment_given_as_the_world_is_pointed_to_env_gym(tmp_path):
    for env, name in (
        (gymnasium.make("CartPole-v1"), "CartPole-v1"),
        (gymnasium.make_vec("CartPole-v1"), "CartPole-v1"),
        ("CartPole-v1", "CartPole-v1"),
        (Simulator, "ID"),
        ("gymnasium.envs.toy_text:FrozenLakeEnv", "ID"),
    ):
        with pytest.raises(UserError, match=f"env=gym env.id={name}"):
            neuroevo.train(env=env, out=tmp_path)
