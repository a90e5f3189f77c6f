from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import neuroevo
from envs_torch import World, random
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.gym.as_world import GymTask
from neuroevo.gym.as_world.actions import decoder
from neuroevo.gym.as_world.actors import EagerActor, FusedActor
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP
from neuroevo.policies.recurrent import GRU
from tests.engines.moments import record

KEYS = episode_keys(0, Stream.TEST, 3)


def test_cart_pole_is_learnt_resumed_and_replayed(tmp_path):
    words = "env=gym", "env.id=CartPole-v1", "env.steps=100", "policy.hidden=[]", "episodes=1"
    small = "search.population=24", "validation.episodes=10", "gif=false"
    run = neuroevo.train(*words, *small, "stop.generations=2", out=tmp_path, progress=False)
    run = neuroevo.resume(run, "stop.generations=8", progress=False)
    assert run.score > 90  # a random player lasts about 22 steps
    replay = neuroevo.replay(run, tmp_path / "pole.gif", "env.steps=12")
    assert replay.fitness == 12


@pytest.mark.parametrize(("name", "kind"), [("Pendulum-v1", GRU), ("FrozenLake-v1", MLP)])
@pytest.mark.parametrize("actor", [FusedActor, EagerActor])
def test_scores_are_the_environments_own(name, kind, actor):
    world = GymTask(name, steps=15, copies=4, fuse_policy=actor is FusedActor)
    policy = kind(world, (3,))
    genomes = torch.randn(2, policy.genes, generator=torch.Generator().manual_seed(0))
    engine = Engine(world, policy)
    assert isinstance(engine.runners[0]._actor, actor)
    episodes = engine.reset(KEYS)
    scores, env = engine.play(genomes, episodes), gymnasium.make(name, 15)
    for row, episode in np.ndindex(2, 3):
        seen, _ = env.reset(seed=int(episodes.starts[0][0].seed[episode]))
        memory, rewards, ends = policy.start(genomes[row]), [], [False]
        while not any(ends):
            flat = torch.tensor(spaces.flatten(env.observation_space, seen)).float()
            outputs, memory = policy.act(genomes[row], {"observation": flat}, memory, KEYS[0])
            action = (2 * outputs).clamp(-2, 2).numpy() if kind is GRU else int(outputs.argmax())
            seen, reward, *ends, _ = env.step(action)
            rewards.append(reward)
        assert scores.fitness[row, episode].item() == pytest.approx(sum(rewards), rel=1e-4)
        assert scores.steps[row, episode] == len(rewards)
    moments = record(engine, genomes[1], episodes, 2)
    assert moments[-1].state.score.item() == pytest.approx(sum(rewards), rel=1e-4)
    again = world.step(moments[0].state, moments[1].state.actions[0], KEYS[0])
    assert torch.equal(again.observation, moments[1].state.observation)


@dataclass(frozen=True)
class Delayed(Policy):
    """Plain Python that draws numbers, and whose memory's parts move along unchanged."""

    world: World

    def start(self, genome):
        return torch.zeros(1), torch.ones(1), torch.zeros(3)

    def act(self, genome, observation, memory, key):
        seen = observation["observation"]
        fresh = random.normal(key, (1,)) + memory[2][:1]
        if seen[2] > 0:
            fresh = -fresh
        return memory[1], (fresh, memory[0], seen)


def test_a_kernel_plays_as_eager_torch_does():
    worlds = [GymTask("Pendulum-v1", steps=12, fuse_policy=fuse) for fuse in (True, False)]
    engines = [Engine(world, Delayed(world)) for world in worlds]
    assert [type(engine.runners[0]._actor) for engine in engines] == [FusedActor, EagerActor]
    fused, eager = (record(engine, torch.zeros(0), engine.reset(KEYS), 1) for engine in engines)
    torch.testing.assert_close(fused, eager)
    assert len(fused[-1].state.actions.unique()) == 12


def test_neat_plays_as_a_kernel():
    subject = neuroevo.scorer("env=gym", "policy=neat")
    assert isinstance(subject._engine.runners[0]._actor, FusedActor)
    assert (subject(subject.origin[None]).fitness > 5).all()


def test_a_genome_that_outputs_nan_has_no_score():
    engine = Engine(GymTask(), MLP(GymTask(), ()))
    genomes = torch.tensor([[torch.nan], [0]]).expand(2, 10)
    assert engine.play(genomes, engine.reset(KEYS[:1])).fitness.isnan().tolist() == [
        [True],
        [False],
    ]


def test_outputs_become_actions_of_every_kind():
    space = spaces.Dict(
        box=spaces.Box(np.float32([0, 0, -np.inf, 1]), np.float32([10, 10, np.inf, np.inf])),
        pair=spaces.Tuple([spaces.Discrete(2, start=5), spaces.MultiBinary(2)]),
        several=spaces.MultiDiscrete([2, 3]),
    )
    action = decoder(space)(np.float32([0.5, -3, 7, 0, 0, 1, -1, 1, 1, 0, 0, 0, 1]))
    assert action in space
    assert action["box"].tolist() == [7.5, 0, 7, 1]
    assert (action["pair"][0], action["pair"][1].tolist()) == (6, [0, 1])
    assert action["several"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("env.id=CartPol-v1", "env.id is CartPol-v1.* Did you mean: `CartPole`"),
        ("env.id=this:CartPole-v1", "must name no module"),
        ("env.options.gravty=3", "gravty"),
        ("engine=fused", "cannot fuse"),
    ],
)
def test_mistakes_are_named(word, message, tmp_path):
    with pytest.raises(neuroevo.UserError, match=message):
        neuroevo.train("env=gym", word, out=tmp_path / "run")
