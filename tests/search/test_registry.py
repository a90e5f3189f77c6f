"""What every shipped search must do."""

import io
from dataclasses import replace
from functools import cache
from typing import get_args

import pytest
import torch

import neuroevo
from envs_torch.swingup import SwingUp
from neuroevo.config.catalog import Catalog
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.mlp import MLP
from neuroevo.search.breeding import Crossover
from neuroevo.search.ga import GA
from neuroevo.search.schedules import SCHEDULES
from tests.runs.helpers import outcome, resume_darts, rows, train_darts
from tests.search.helpers import Driven
from tests.search.test_searchers import closeness, generations
from tests.toy_worlds import Darts

CATALOG = Catalog()
# NEAT needs its own policy, and has the same tests in test_neat.py.
NAMES = [name for name in CATALOG.names("search") if not CATALOG.find_class("search", name).POLICY]
SEARCHES = {name: CATALOG.find_class("search", name)(population=64) for name in NAMES}
SEARCHES |= {name: GA(64, schedule=name, shake_patience=2) for name in list(SCHEDULES)[1:]}
SEARCHES["islands"] = GA(64, islands=4, halve_every=3, average_parents=True)
every_search = pytest.mark.parametrize("search", SEARCHES.values(), ids=list(SEARCHES))
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@cache
def swing_up():
    return Engine(SwingUp(), MLP(SwingUp(), (8,), output_activation="tanh"), "fused")


def reloaded(search, searcher):
    file = io.BytesIO()
    torch.save(searcher.state_dict(), file)
    fresh = Driven(search, closeness, torch.zeros(10))
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return fresh


@every_search
def test_it_clearly_improves_on_swing_up(search):
    engine, scores = swing_up(), {}

    def fitness(genomes):
        keys = episode_keys(0, Stream.TRAINING, 2, generation)
        scores["last"] = engine.play(genomes, engine.reset(keys))
        return scores["last"].fitness.mean(1)

    def metrics(genomes):
        return {name: values.mean(1) for name, values in scores["last"].metrics.items()}

    def unseen(genomes):
        return engine.play(genomes, engine.reset(episode_keys(0, Stream.TEST, 16))).fitness.mean(1)

    searcher = Driven(search, fitness, engine.policy.first_genome(), metrics=metrics)
    generation = 0
    start = float(unseen(searcher.advance(0)[0]).max())
    for generation in range(1, 80):
        searcher.advance(generation)
    end = float(unseen(searcher.favourites()[0][None]))
    assert end > start + 150  # over the best of the first generation, out of 1,000


@every_search
def test_it_resumes_exactly(search):
    _, whole = generations(search, closeness, 12)
    for stop in (1, 2, 7):
        searcher = reloaded(search, reloaded(search, generations(search, closeness, stop)[0]))
        for seed in range(stop, 12):
            assert all(map(torch.equal, searcher.advance(seed), whole[seed]))


@every_search
@pytest.mark.parametrize("population", [16, 200])
def test_it_resumes_with_another_population(search, population):
    searcher, history = generations(search, closeness, 30)
    searcher = reloaded(replace(search, population=population), searcher)
    for seed in (30, 31):
        genomes, fitness = searcher.advance(seed)
        assert len(genomes) - searcher.figures().get("niches", 0) == population
        assert torch.equal(fitness, closeness(genomes))
        assert fitness.max() > history[0][1].max()


@every_search
def test_it_keeps_away_from_non_finite_fitness_and_survives_a_flat_one(search):
    def fitness(genomes):
        return torch.where(genomes[:, 0] < -0.05, torch.nan, closeness(genomes))

    assert generations(search, fitness, 30)[1][-1][1].isfinite().float().mean() > 0.8
    for level in (0.0, torch.nan):
        _, history = generations(search, lambda genomes, x=level: genomes[:, 0] * 0 + x, 10)
        assert history[-1][0].isfinite().all()


@every_search
def test_it_finds_the_best_of_one_gene(search):
    def fitness(genomes):
        return -(genomes[:, 0] - 0.7).abs()

    searcher, _ = generations(search, fitness, 60, torch.zeros(1))
    assert searcher.favourites()[0].tolist() == pytest.approx([0.7], abs=0.05)


@every_search
@pytest.mark.parametrize("population", [16, 64])
def test_it_replaces_every_score_that_it_holds(search, population):
    def opposite(genomes):
        return -100 - closeness(genomes)

    searcher = Driven(replace(search, population=population), opposite, torch.zeros(10))
    searcher.load_state_dict(generations(search, closeness, 5)[0].state_dict())
    searcher.rescore(searcher.outcome(searcher.scored()[0]))
    state = searcher.state_dict()
    for name in {"fitness", "standing"} & state.keys():
        assert torch.equal(state[name], opposite(state["genomes"]))
    assert "record" not in state.get("shake_up", {})


@pytest.mark.parametrize("name", ["snes", "xnes", "cem", "cmaes", "sep_cmaes"])
def test_it_stays_at_an_optimum_long_after_reaching_it(name):
    _, history = generations(replace(SEARCHES[name], population=128), closeness, 300, torch.ones(3))
    assert history[-1][1].min() > -0.01


@pytest.mark.parametrize("name", ["xnes", "cmaes", "cosyne"])
def test_a_run_of_teams_resumes_exactly_and_exports_its_leaders(name, tmp_path):
    words = f"search={name}", "env.players=3"
    train_darts(tmp_path / "whole", *words, "stop.generations=4")
    train_darts(tmp_path / "parts", *words, "stop.generations=2")
    resume_darts(tmp_path / "parts", "stop.generations=4")
    whole, parts = (outcome(tmp_path / run) | {"curves": None} for run in ("whole", "parts"))
    assert whole == parts
    files = neuroevo.export(
        tmp_path / "parts", tmp_path / "top.pt", top=2, env=Darts, engine="batched"
    )
    assert len(files) == 2


@pytest.mark.parametrize("name", ["ga", "map_elites"])
@pytest.mark.parametrize("crossover", get_args(Crossover))
def test_each_crossover_breeds(name, crossover, tmp_path):
    words = f"search={name}", f"search.crossover={crossover}", "stop.generations=3"
    assert len(rows(train_darts(tmp_path, *words))) == 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
def test_it_trains_and_resumes_on_a_gpu(name, tmp_path):
    train_darts(tmp_path, f"search={name}", "device=cuda", "stop.generations=2")
    assert len(rows(resume_darts(tmp_path, "stop.generations=4"))) == 4
