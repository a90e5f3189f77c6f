"""Different policies in one game, on both engines."""

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch.roles import RoleView
from neuroevo import UserError
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.engines.seating import Seating
from neuroevo.policies.mlp import MLP
from neuroevo.policies.recurrent import GRU
from tests.compiler.targets import device_of, needs_triton
from tests.engines.sided_worlds import Dash, Hunt, Tiring

KEYS = episode_keys(0, Stream.TEST, 5)
both_engines = pytest.mark.parametrize("name", ["fused", "batched"])


def genomes(policy, count, seed=0):
    return torch.randn(count, policy.genes, generator=torch.Generator().manual_seed(seed))


@both_engines
def test_a_seating_of_one_policy_plays_as_consecutive_genomes_do(name):
    world = Dash(agents=3)
    policy = GRU(world, hidden=(3,))
    first, rest = genomes(policy, 2)
    seating, plain = Seating(world, (policy, policy)), Engine(world, policy, "batched")
    engine = Engine(world, seating, name)
    seated = engine.play(seating.join([first, rest], torch.arange(3)), engine.reset(KEYS))
    for side in range(3):
        team = torch.stack([first if agent == side else rest for agent in range(3)])
        fitness = plain.play(team, plain.reset(KEYS)).fitness
        expected = torch.stack([fitness[side], (fitness.sum(0) - fitness[side]) / 2], -1)
        torch.testing.assert_close(seated.fitness[side], expected)


@both_engines
def test_a_scripted_policy_with_a_memory_meets_a_network_on_either_side(name):
    world = Dash()
    network = MLP(world, hidden=())
    seating = Seating(world, (Tiring(world), network))
    backwards = torch.tensor([0.0, 0.0, -1.0])
    engine = Engine(world, seating, name)
    teams = seating.join([torch.zeros(0), backwards], torch.arange(2))
    metrics = engine.play(teams, engine.reset(KEYS)).metrics
    assert metrics["first_at"][:, 0].tolist() == pytest.approx([0.3, -1.2], abs=1e-5)
    assert metrics["last_at"][:, 0].tolist() == pytest.approx([-1.3, 0.2], abs=1e-5)


@both_engines
def test_each_role_plays_with_its_own_policy_and_gets_its_own_fitness(name):
    world = Hunt(speed=0.01)
    fox = MLP(RoleView(world, "fox"), hidden=())
    assert fox.sizes == (3, 2)
    seating = Seating(world, (Tiring(RoleView(world, "hound")), fox))
    rightwards = torch.tensor([0.0] * 7 + [1.0])
    engine = Engine(world, seating, name)
    episodes = engine.reset(KEYS)
    scores = engine.play(seating.join([torch.zeros(0), rightwards[None]]), episodes)
    start = episodes.starts[0][0]
    gaps = (start.fox[:, None] + 0.75 - start.hounds - 0.03).abs()
    torch.testing.assert_close(scores.fitness[0, :, 0], -gaps.mean(1))
    assert scores.fitness[0, :, 1].tolist() == [15] * 5


@needs_triton
def test_the_triton_kernel_seats_either_side():
    world, device = Dash(agents=3), device_of("triton")
    seating = Seating(world, (Tiring(world), policy := MLP(world, hidden=())))
    game, teams = (
        Game(world, seating),
        seating.join([torch.zeros(0), genomes(policy, 3)], torch.arange(3)),
    )
    start = game.begin(teams, world.reset(KEYS[:1], 1), KEYS[:1])
    given = tree_map(lambda leaf: leaf.to(device), (teams, start))
    scores = FusedRunner(game, device, "triton").finish(*given)
    torch.testing.assert_close(
        scores.fitness.cpu(), BatchedRunner(game).finish(teams, start).fitness
    )


def test_the_batched_engine_gives_each_team_its_own_set_of_episodes():
    world = Dash()
    policy = MLP(world)
    engine, teams = Engine(world, policy, "batched"), genomes(policy, 4)
    keys = episode_keys([1, 2], Stream.TRAINING, 3)
    together = engine.play(teams, engine.reset(keys), torch.tensor([1, 1, 0, 0])).fitness
    apart = [
        engine.play(team, engine.reset(row))
        for team, row in zip(teams.split(2), keys.flip(0), strict=True)
    ]
    torch.testing.assert_close(together, torch.cat([one.fitness for one in apart]))


def test_one_policy_cannot_play_a_world_with_roles():
    with pytest.raises(UserError, match="a policy for each role: hound, fox"):
        Engine(Hunt(), MLP(Hunt()), "batched")
