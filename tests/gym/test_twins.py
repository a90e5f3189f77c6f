"""The classic worlds beside Gymnasium's own, and their subjects in it."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import random
from envs_torch.acrobot import Acrobot
from envs_torch.cartpole import CartPole
from envs_torch.mountain_car import MountainCar
from envs_torch.pendulum import Pendulum
from neuroevo.engines import Engine, Stream, episode_keys

KEY = random.seed_key(0)
# The bounds of states that are worth a step, and of first states. Our fields are in their order.
TWINS = {
    CartPole(): ([-2.45, -3, -0.22, -3], [2.45, 3, 0.22, 3], [-0.05] * 4, [0.05] * 4),
    Acrobot(): ([-3.1, -3.1, -9, -16], [3.1, 3.1, 9, 16], [-0.1] * 4, [0.1] * 4),
    MountainCar(): ([-1.2, -0.07], [0.6, 0.07], [-0.6, 0], [-0.4, 0]),
    Pendulum(): ([-3.14, -8], [3.14, 8], [-np.pi, -1], [np.pi, 1]),
}
each_twin = pytest.mark.parametrize("world", TWINS, ids=lambda world: world.TWIN)


def flat(world, state):
    return torch.cat([world.observe(state)[group] for group in world.inputs]).numpy()


def action_of(env, outputs):
    return int(outputs.argmax()) if isinstance(env.action_space, spaces.Discrete) else outputs


@each_twin
def test_each_step_is_gymnasiums(world):
    env, chance, ends = gymnasium.make(world.TWIN).unwrapped, np.random.default_rng(0), set()
    blank = tree_map(lambda leaf: leaf[0], world.reset(KEY[None], 1))
    for motion in chance.uniform(*TWINS[world][:2], (600, len(TWINS[world][0]))).astype("f"):
        outputs = chance.integers(-3, 4, len(world.outputs)).astype("f") * 0.9  # with ties
        env.reset()
        env.state = motion.astype(float)
        seen, reward, terminated, _, _ = env.step(action_of(env, outputs))
        state = blank._make([*torch.from_numpy(motion), *blank[len(motion) :]])
        state = world.step(state, torch.from_numpy(outputs), KEY)
        close = 2e-4 if isinstance(world, Acrobot) else 1e-6
        assert flat(world, state) == pytest.approx(seen, rel=close, abs=close)
        assert world.fitness(state) == pytest.approx(reward, rel=1e-5)
        assert world.done(state) == terminated
        ends.add(terminated)
    assert ends == {False, not isinstance(world, Pendulum)}


@each_twin
def test_episodes_start_and_last_as_gymnasiums(world):
    env, (low, high) = gymnasium.make(world.TWIN), TWINS[world][2:]
    theirs = [(env.reset(seed=seed), env.unwrapped.state)[1] for seed in range(1000)]
    ours = torch.stack(world.reset(episode_keys(0, Stream.TEST, 1000), 1)[: len(low)], 1)
    for starts in (np.array(theirs), ours.numpy()):
        shares = np.linspace(0, 1, 5)
        errors = np.quantile(starts, shares, axis=0) - np.linspace(low, high, 5)
        assert (abs(errors) <= 0.05 * np.subtract(high, low)).all()
    assert world.max_steps == env.spec.max_episode_steps


@each_twin
def test_a_person_has_both_directions(world):
    state = tree_map(lambda leaf: leaf[0], world.reset(KEY[None], 1))
    left, right = (
        world.step(state, world.controls.action(state, {key}), KEY)[-2]
        for key in ("ArrowLeft", "ArrowRight")
    )
    assert left == -right != 0


@pytest.mark.parametrize(("name", "policy"), [("pendulum", "gru"), ("acrobot", "mlp")])
def test_a_subject_plays_in_gymnasium_as_its_export_does(name, policy, tmp_path):
    """So an output is Gymnasium's action itself, and is not scaled to its bounds."""
    words = f"env={name}", f"policy={policy}", "policy.hidden=[3]", "search=ga", "gif=false"
    small = "search.population=8", "validation.episodes=2", "stop.generations=1"
    run = neuroevo.train(*words, *small, out=tmp_path / "run", progress=False)
    real = neuroevo.load(run, "env=gym", "env.steps=30")
    assert real.world.id == neuroevo.load(run).world.TWIN
    engine = Engine(real.world, real.policy)
    episodes = engine.reset(episode_keys(0, Stream.TEST, 1))
    end = engine.runners[0].advance(
        real.genome[None], engine.games[0].begin(real.genome[None], *episodes.starts[0]), 30
    )
    env, network = gymnasium.make(real.world.id), neuroevo.load(run).module()
    seen, memory = env.reset(seed=int(end.state.seed))[0], torch.zeros(3)
    with torch.no_grad():
        for _ in range(30):
            given = torch.from_numpy(seen)
            outputs, memory = network(given, memory) if policy == "gru" else (network(given), None)
            seen, *_ = env.step(action_of(env, outputs.numpy()))
    assert end.state.observation[0, 0].numpy() == pytest.approx(seen, abs=1e-3)
    neuroevo.export(run, tmp_path / "real.pt", "env=gym", "env.steps=30")
    assert neuroevo.load(tmp_path / "real.pt").world == real.world


def test_another_environment_is_refused():
    message = "Acrobot-v1, which needs 6 inputs and 3 outputs, and this policy has 4 inputs and 1"
    with pytest.raises(neuroevo.UserError, match=message):
        neuroevo.load("champion:flappy", "env=gym", "env.id=Acrobot-v1")


def test_a_twins_champion_trains_on_in_gymnasium(tmp_path):
    words = "env=gym", "init=champion:mountain_car", "search.population=4", "gif=false"
    small = "validation.episodes=5", "stop.generations=1"
    assert neuroevo.train(*words, *small, out=tmp_path, progress=False).score > -110
