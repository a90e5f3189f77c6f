"""Whole worlds and policies in plain Python."""

from dataclasses import dataclass, field
from unittest.mock import patch

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import World, random
from neuroevo.checks import check_world
from neuroevo.cli import main
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.agreement import sample_teams
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP
from tests.checks.broken_worlds import Unfusable
from tests.plain.first_cars import Cars
from tests.plain.first_tries import Breakout, Maze, Stacker
from tests.pretend_gpu import pretend_gpu

KEYS = episode_keys(0, Stream.TEST, 3)
TOLLS = torch.tensor([3.0, 1.0, 4.0, 1.0, 5.0])


@dataclass(frozen=True)
class Road(World):
    """A step after its end would read beyond its tables."""

    prizes: Tensor = field(default_factory=lambda: torch.arange(5.0))
    inputs = {"place": ("place",)}  # noqa: RUF012
    outputs = ("hurry",)
    max_steps = 9

    def reset(self, keys, generation):
        return {"place": random.integers(keys, (), 0, 3), "money": torch.zeros(len(keys))}

    def observe(self, s):
        return {"place": s["place"]}

    def step(self, s, action, key):
        gain = self.prizes[s["place"]] - TOLLS[s["place"]] + 12 // (5 - int(s["place"]))
        return {"money": s["money"] + gain, "place": s["place"] + (2 if action.sum() > 0 else 1)}

    def done(self, s):
        return bool(s["place"] >= 5)

    def fitness(self, s):
        return s["money"]


@dataclass(frozen=True)
class Convoy(Road):
    agents = 2

    def observe(self, s):
        return {"place": [s["place"], s["place"] + 3]}


@dataclass(frozen=True)
class Counter(Policy):
    world: World
    genes = 1

    def start(self, genome):
        return 0

    def act(self, genome, observation, memory, key):
        place = int(observation["place"][0])
        while place < 5 and TOLLS[place] < 4:
            place += 1
        if place < 5 and TOLLS[place] > 4:
            return [genome[0] + memory], memory + 1
        return [-1.0], memory


def plain_scores(engine, genomes):
    game, (states, keys) = engine.games[0], engine.reset(KEYS).starts[0]
    start, scores = game.begin(genomes, states, keys), []
    for row, genome in enumerate(genomes):
        for column in range(len(keys)):
            progress = tree_map(lambda leaf, at=(row, column): leaf[at], start)
            while game.running(progress):
                progress = game.step(genome, progress)
            scores.append(game.score(progress).fitness)
    return torch.stack(scores).view(len(genomes), -1)


@pytest.mark.parametrize("name", ["fused", "batched"])
@pytest.mark.parametrize(
    "policy",
    [
        *(MLP(kind()) for kind in (Maze, Breakout, Stacker, Road)),
        Counter(Road()),
        Counter(Convoy()),
    ],
    ids=lambda policy: f"{type(policy).__name__} in {type(policy.world).__name__}",
)
def test_episodes_score_as_in_plain_python(policy, name):
    engine = Engine(policy.world, policy, name)
    genomes = sample_teams(engine.games[0])[1:]
    scores = engine.play(genomes, engine.reset(KEYS)).fitness
    torch.testing.assert_close(scores, plain_scores(engine, genomes))


def test_a_world_with_a_table_and_no_scene_passes_and_is_built_once():
    assert not check_world(Road(), steps=12).faults
    engines = Engines()
    first, second, other = (
        engines.get(world, MLP(world), Hardware(engine="batched"))
        for world in (Road(), Road(), Road(torch.ones(5)))
    )
    assert first is second is not other


def test_a_first_try_at_cars_passes():
    assert not check_world(Cars(), steps=12).faults


def test_many_episodes_of_a_dataclass_state_are_sized():
    assert neuroevo.scorer(env=Breakout, episodes=3000, engine="batched").genes


@pytest.mark.parametrize("name", ["fused", "batched"])
@pytest.mark.parametrize(("held_on", "played_on"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_constants_follow_the_engine(name, held_on, played_on):
    genomes = torch.linspace(-1, 1, 3)[:, None]
    expected = plain_scores(Engine(Road(), Counter(Road()), "batched"), genomes)
    with pretend_gpu(), patch("torch.cuda.is_initialized", lambda: True):
        world = Road(torch.arange(5.0, device=held_on))
        engine = Engine(world, Counter(world), name, played_on)
        scores = engine.play(genomes, engine.reset(KEYS)).fitness.cpu()
    assert torch.equal(scores, expected)


def test_a_dataclass_state_trains_and_is_drawn(tmp_path):
    short = "search.population=8", "stop.generations=2", "validation.episodes=2", "engine=fused"
    run = neuroevo.train(*short, env=Breakout, out=tmp_path / "run", progress=False)
    picture = tmp_path / "court.gif"
    assert main(["replay", str(run.path), "-o", str(picture)]) == 0
    assert picture.exists()


def test_a_fallback_says_about_how_much_slower_it_is():
    engine = Engines().get(Unfusable(), MLP(Unfusable()), Hardware())
    assert engine.name == "batched" and "00 times slower" in engine.reason


@dataclass(frozen=True)
class Exam(Road):
    """Its last state cannot be observed: the questions have run out."""

    max_steps = 99
    questions: int = 3

    def reset(self, keys, generation):
        return {"place": torch.zeros(len(keys), dtype=torch.long), "money": torch.zeros(len(keys))}

    def observe(self, s):
        return {"place": torch.arange(float(self.questions))[s["place"]]}

    def step(self, s, action, key):
        return {"place": s["place"] + 1, "money": s["money"] + action[0].tanh()}

    def done(self, s):
        return s["place"] == self.questions


@pytest.mark.parametrize("questions", [1, 20])
def test_the_last_state_is_never_observed(questions, tmp_path):
    world, short = Exam(questions=questions), ("search.population=8", "stop.generations=1")
    assert not check_world(world, steps=12).faults
    run = neuroevo.train(*short, env=world, out=tmp_path / "run", progress=False)
    replay = neuroevo.replay(run, tmp_path / "exam.html")
    assert repr(replay).startswith(f"<Replay of Exam: {questions} step")
