from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from envs_torch.waterworld import WaterWorld
from neuroevo import UserError
from neuroevo.config.catalog import Catalog
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.gym import WorldEnv, WorldVectorEnv
from neuroevo.policies.mlp import MLP
from neuroevo.subjects import torch_worlds
from tests.engines.moments import record
from tests.toy_worlds import Darts


@dataclass(frozen=True)
class Boards(Darts):
    @property
    def variants(self):
        return Darts(spread=0), Darts(spread=9)


def test_a_world_with_roles_is_refused():
    with pytest.raises(UserError, match="roles"):
        gymnasium.make("neuroevo/tag-v0")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", [name for name in torch_worlds(Catalog()) if name != "tag"])
def test_every_world_passes_the_checker_and_steps_as_a_vector(name):
    env = gymnasium.make(f"neuroevo/{name}-v0", render_mode="rgb_array").unwrapped
    check_env(env, skip_render_check=name != "snake", skip_close_check=True)
    envs = gymnasium.make_vec(f"neuroevo/{name}-v0", 2)
    assert isinstance(envs, WorldVectorEnv)
    assert np.array_equal(envs.reset(seed=3)[0][0], env.reset(seed=3)[0])
    observations, *results, _ = envs.step(envs.action_space.sample())
    assert observations in envs.observation_space
    assert [(one.shape, one.dtype.kind) for one in results] == [((2,), kind) for kind in "fbb"]


@pytest.mark.parametrize("world", [WaterWorld(steps=12), Darts(players=3), Boards()])
def test_returns_are_the_fitness_that_the_engines_give(world):
    policy = MLP(world, ())
    genome = torch.randn(policy.genes, generator=torch.Generator().manual_seed(0))
    engine, network = Engine(world, policy, "batched"), policy.module(genome).requires_grad_(False)
    team = genome.repeat(world.agents or 1, 1)
    episodes = engine.reset(episode_keys(7, Stream.TEST, 5))
    expected = engine.play(team, episodes).fitness.mean(0).tolist()
    for env, wanted in ((WorldVectorEnv(world, 5), expected), (WorldEnv(world), expected[0])):
        observation, total = env.reset(seed=7)[0], 0
        for _ in range(world.max_steps):
            action = network(torch.from_numpy(observation)).numpy()
            observation, reward, terminated, truncated, info = env.step(action)
            total += reward
        assert np.all(truncated) and not np.any(terminated)
        assert total == pytest.approx(wanted, rel=1e-4)
        assert "metrics" in info
    moments = record(engine, genome, episodes)
    seen = world.variants[0].observe(moments[-1].state)
    last = torch.cat([seen[group] for group in world.inputs], -1)
    np.testing.assert_allclose(observation, last, atol=1e-5)


def test_finished_episodes_restart_on_the_next_step_and_leave_the_others_alone():
    envs = gymnasium.make_vec("neuroevo/snake-v0", 6, size=5, discrete=True)
    envs, ends, was_over = RecordEpisodeStatistics(envs), [], np.zeros(6, bool)
    envs.reset(seed=0)
    for _ in range(14):
        _, reward, terminated, truncated, info = envs.step(np.zeros(6, int))
        assert not (reward[was_over].any() or terminated[was_over].any())
        was_over = terminated | truncated
        if was_over.any():
            assert np.array_equal(info["_metrics"], was_over)
            ends += zip(
                info["episode"]["l"][was_over], info["metrics"]["steps"][was_over], strict=True
            )
    assert len(ends) > 12
    assert len({length - steps for length, steps in ends}) == 1


def test_episodes_differ_until_the_seed_is_given_again():
    env = WorldEnv(Darts())
    starts = [tuple(env.reset(seed=seed)[0]) for seed in (1, None, None, 1, None)]
    assert len(set(starts)) == 3
    assert starts[:2] == starts[3:]


def test_mistakes_are_named():
    with pytest.raises(UserError, match=r"env.sise .* Did you mean env.size"):
        WorldEnv("snake", sise=5)
    env = WorldEnv("snake", discrete=True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    for action in (4, [0.1, 0.2, 0.3, 0.4]):
        with pytest.raises(UserError, match=r"Discrete\(4\)"):
            env.step(action)


def test_a_vector_takes_a_step_limit_and_a_seed_for_each_row():
    envs = gymnasium.make_vec("neuroevo/swingup-v0", 3, max_episode_steps=2)
    env, seeds = gymnasium.make("neuroevo/swingup-v0"), [7, 3, 7]
    for given in (seeds, np.array(seeds)):
        assert np.array_equal(envs.reset(seed=given)[0], [env.reset(seed=s)[0] for s in seeds])
    truncated = [envs.step(np.zeros((3, 1)))[3].tolist() for _ in range(5)]
    assert truncated == [[end] * 3 for end in (False, True, False, False, True)]
    assert np.array_equal(envs.reset(seed=[None, 3, None])[0][1], env.reset(seed=3)[0])
    with pytest.raises(UserError, match="a list of 3"):
        envs.reset(seed=[1, 2])
