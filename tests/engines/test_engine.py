from dataclasses import dataclass

import pytest
import torch
from torch.utils._pytree import tree_map

from neuroevo.engines import Engine, FusionError, Stream, batched, episode_keys
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.policies.mlp import MLP
from neuroevo.runs.evaluator import Evaluator, Population
from tests.compiler.targets import TARGETS, device_of
from tests.engines.mini_worlds import POLICIES, Crowd, Crowds, Drunkard, Walker
from tests.engines.moments import record

KEYS = episode_keys(0, Stream.TEST, 3)
ENGINES = ["batched", "fused"]


def genomes_for(policy, count=10):
    return torch.randn(count, policy.genes, generator=torch.Generator().manual_seed(0))


def play(policy, engine, genomes, keys=KEYS, **options):
    engine = Engine(policy.world, policy, engine, **options)
    return engine.play(genomes, engine.reset(keys))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


def play_plainly(game, team, progress):
    while game.running(progress):
        progress = game.step(team, progress)
    return game.score(progress)


@pytest.mark.parametrize("target", ["batched", *TARGETS])
@pytest.mark.parametrize("name", POLICIES)
def test_runner_scores_what_a_plain_loop_does(name, target):
    game, device = Game(POLICIES[name].world, POLICIES[name]), device_of(target)
    teams = genomes_for(game.policy)[:2]
    if game.world.genome_per_agent:
        teams = genomes_for(game.policy).view(2, *game.team_shape)
    start = game.begin(teams, game.world.reset(KEYS[:2], 1), KEYS[:2])
    runner = (
        batched.BatchedRunner(game) if target == "batched" else FusedRunner(game, device, target)
    )
    scores = runner.finish(*tree_map(lambda x: x.to(device), (teams, start)))
    for job in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own_start, own_scores = tree_map(lambda x, job=job: x[job].cpu(), (start, scores))
        assert_same(own_scores, play_plainly(game, teams[job[0]], own_start))


@pytest.mark.parametrize("name", ["snake", "a genome per agent", "loop and branch"])
def test_engines_agree_on_a_population(name):
    genomes = genomes_for(POLICIES[name], 40)
    assert_same(*(play(POLICIES[name], engine, genomes) for engine in ENGINES))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_episode_does_not_depend_on_its_batch(engine):
    policy = POLICIES["snake"]
    genomes = genomes_for(policy)
    whole = play(policy, engine, genomes)
    alone = play(policy, engine, genomes[7:8], KEYS[2:])
    assert_same(alone, tree_map(lambda x: x[7:8, 2:], whole))


def test_chunks_give_the_same_scores(monkeypatch):
    policy = POLICIES["a genome per agent"]
    whole = play(policy, "batched", genomes_for(policy))
    monkeypatch.setattr(batched, "CHUNK_BYTES", 1)
    assert_same(play(policy, "batched", genomes_for(policy)), whole)


def test_each_agent_is_scored_for_its_own_genome():
    policy = MLP(Crowd(), ())
    genomes = torch.zeros(10, 2)
    genomes[7, 0] = 1  # the only one that walks to its goal
    engine = Engine(policy.world, policy)
    episodes = engine.reset(KEYS)
    fitness = engine.play(genomes, episodes).fitness
    standing = -policy.world.max_steps * episodes.starts[0][0].goal.T.repeat(2, 1)
    assert ((fitness - standing).abs() > 1e-3).any(1).nonzero().tolist() == [[7]]
    with pytest.raises(ValueError, match="teams of 5"):
        engine.play(genomes[:7], episodes)


def test_variants_take_turns():
    genomes = torch.randn(2, 2)
    scores = play(MLP(Crowds(), ()), "fused", genomes)
    for turn, variant in enumerate(Crowds().variants):
        own = play(MLP(variant, ()), "fused", genomes, KEYS[turn::2])
        assert_same(tree_map(lambda x, turn=turn: x[:, turn::2], scores), own)


def test_generations_with_too_few_episodes_share_the_variants_out():
    def scores(world, generation):
        evaluator = Evaluator(Engine(world, MLP(world, ()), "batched"), episodes=1, threads=1)
        return evaluator.score([Population(torch.ones(2, 2), 0)], generation)[0].fitness

    for generation, variant in enumerate(Crowds().variants * 2, 1):
        assert torch.equal(scores(Crowds(), generation), scores(variant, generation))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_record_is_the_episode_that_was_scored(engine):
    policy = POLICIES["snake"]
    engine, genomes = Engine(policy.world, policy, engine), genomes_for(policy)
    episodes = engine.reset(KEYS)
    scores = engine.play(genomes, episodes)
    moments = record(engine, genomes[3], episodes, episode=1)
    assert [int(moment.steps) for moment in moments] == list(range(scores.steps[3, 1] + 1))
    assert policy.world.fitness(moments[-1].state) == pytest.approx(scores.fitness[3, 1])


def test_the_thread_count_changes_nothing():
    policy, before = POLICIES["snake"], torch.get_num_threads()
    scores = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        scores.append(play(policy, "fused", genomes_for(policy, 200)))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    torch.testing.assert_close(*scores, rtol=0, atol=0)


def test_compile_gives_the_same_scores():
    policy = MLP(Walker(), (6,))
    genomes = genomes_for(policy)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    compiled = play(policy, "batched", genomes, compile=True, device=device)
    assert_same(tree_map(torch.Tensor.cpu, compiled), play(policy, "batched", genomes))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", POLICIES)
def test_the_gpu_agrees_with_the_cpu(name, engine):
    genomes = genomes_for(POLICIES[name])
    on_gpu = play(POLICIES[name], engine, genomes, device="cuda")
    assert_same(tree_map(torch.Tensor.cpu, on_gpu), play(POLICIES[name], "batched", genomes))


@dataclass(frozen=True)
class Exotic(Walker):
    def fitness(self, state):
        return torch.lgamma(state.score)


def test_auto_says_which_line_kept_it_from_fusing():
    assert Engines().get(Walker(), Drunkard(Walker()), Hardware()).name == "fused"
    engine = Engines().get(Exotic(), Drunkard(Exotic()), Hardware())
    assert engine.name == "batched"
    assert "no op torch.lgamma" in engine.reason
    assert "return torch.lgamma(state.score)" in engine.reason
    with pytest.raises(FusionError, match=r"test_engine\.py:\d+"):
        Engines().get(Exotic(), Drunkard(Exotic()), Hardware(engine="fused"))


def test_streams_share_no_episode_and_ignore_the_count():
    keys = [episode_keys(seed, s, 500, g) for seed in (0, 1) for s in Stream for g in (0, 1, 2)]
    assert len(torch.cat(keys).unique()) == 500 * len(keys)
    assert torch.equal(episode_keys(0, Stream.TRAINING, 3), keys[0][:3])
