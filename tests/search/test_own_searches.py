"""Searches and operators that a user brings."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import neuroevo
from neuroevo.search import Search, own
from neuroevo.search.evotorch_adapter import algorithms
from neuroevo.search.ga import GA
from tests.runs.helpers import outcome, resume_darts, rows
from tests.toy_worlds import QUICK, Darts, Spot


@dataclass(frozen=True)
class Climb(Search):
    step: float = 0.2
    fault: str = ""

    def start(self, task):
        return Climber(self, task.origin)


class Climber:
    """It has `ask` and `tell` alone, and draws from every global generator."""

    def __init__(self, settings, origin):
        self.settings, self.best = settings, origin + 0.1 * torch.randn_like(origin)

    def ask(self, seed):
        shape, fault = (self.settings.population, len(self.best)), self.settings.fault
        noise = torch.randn(shape) + torch.tensor(np.random.randn(*shape)) * random.random()
        self.asked = self.best + self.settings.step * noise
        if fault == "clock":
            self.asked += random.SystemRandom().random() * 1e-3
        return {"shape": self.asked.T, "nothing": None}.get(fault, self.asked)

    def tell(self, outcome):
        if self.settings.fault == "raises":
            return outcome.fitnes  # here
        self.best = self.asked[(outcome.fitness + 0 * outcome.metrics["generation"]).argmax()]


def train_darts(out, *words, **settings):
    small = "search.population=12", "validation.episodes=8", "episodes=16", "stop.generations=2"
    given = {word.partition("=")[0]: word for word in (*small, *words)}
    return neuroevo.train(*given.values(), out=out, env=Darts, **QUICK | settings)


def without_curves(run):
    return outcome(run) | {"curves": None}


def stopped_and_whole(tmp_path, *words, **settings):
    whole = train_darts(tmp_path / "whole", *words, "stop.generations=9", **settings)
    train_darts(tmp_path / "parts", *words, "stop.generations=4", **settings)
    settings.pop("init", None)
    return resume_darts(tmp_path / "parts", "stop.generations=9", **settings), whole


def test_ask_and_tell_are_enough_to_learn_resume_exactly_and_export(tmp_path):
    state = torch.get_rng_state(), random.getstate()
    first = train_darts(tmp_path / "first", "stop.generations=1", search=Climb)
    parts, whole = stopped_and_whole(tmp_path, search=Climb, init=first)
    assert without_curves(parts) == without_curves(whole)
    assert whole.score > first.score
    assert len(neuroevo.export(whole, tmp_path / "top.pt", top=2, env=Darts)) == 2
    assert torch.equal(torch.get_rng_state(), state[0]) and random.getstate() == state[1]


@pytest.mark.parametrize("cause", ["does not repeat", "are not kept"])
def test_a_search_that_cannot_resume_exactly_says_so(cause, tmp_path, monkeypatch, capsys):
    if cause == "are not kept":
        monkeypatch.setattr(own, "MAX_REPLAY_BYTES", 100)
    train_darts(tmp_path, "stop.generations=4", search=Climb(12, fault="clock"))
    run = neuroevo.resume(tmp_path, "stop.generations=7", env=Darts, search=Climb)
    assert cause in run.status["changes"][-1]["restarted"]
    assert "starts again from the champion" in capsys.readouterr().err
    assert len(rows(run)) == 7


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", r"Climb's tell fails. AttributeError.*\n  at .*test_own_searches.py:\d+: ret"),
        ("shape", r"Climb's ask must give \[P, \d+\] genomes, not \[\d+, 12\]"),
        ("nothing", "not a NoneType"),
    ],
)
def test_a_mistake_gets_a_line_that_names_it(fault, message, tmp_path):
    with pytest.raises(neuroevo.UserError, match=message):
        train_darts(tmp_path, search=Climb(12, fault=fault))


def test_the_old_interface_is_pointed_to_the_changelog(tmp_path):
    @dataclass(frozen=True)
    class Old(Search):
        def start(self, task):
            return type("Searcher", (), {"advance": None})()

    with pytest.raises(neuroevo.UserError, match=r"has no ask.*CHANGELOG"):
        train_darts(tmp_path, search=Old)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["PGPE", "SNES", "XNES", "CEM", "CMAES", "Cosyne", "GeneticAlgorithm", "SteadyStateGA"]
)
def test_an_evotorch_class_learns_and_resumes_exactly(name, tmp_path):
    words = ("search.population=24",)
    parts, whole = stopped_and_whole(
        tmp_path, *words, search=getattr(algorithms, name), policy=Spot
    )
    assert without_curves(parts) == without_curves(whole)
    assert "restarted" not in parts.status["changes"][-1]
    assert float(rows(whole)[-1]["fitness_validation"]) > float(
        rows(whole)[0]["fitness_validation"]
    )


def test_an_evotorch_class_is_named_and_set_on_the_command_line(tmp_path):
    words = "search=evotorch.algorithms:SNES", "policy=vector"
    spreads = [
        float(
            rows(train_darts(tmp_path / size, *words, f"search.stdev_init={size}"))[0]["diversity"]
        )
        for size in ("0.01", "1.0")
    ]
    assert spreads[1] == pytest.approx(100 * spreads[0], rel=1e-3)
    with pytest.raises(neuroevo.UserError, match=r"search\.distributed is not a setting"):
        train_darts(tmp_path / "ray", *words, "search.distributed=true")


@dataclass(frozen=True)
class Whole(GA):
    def mutate(self, children, rate):
        return children.round() + (torch.rand_like(children) < rate) * 1


@dataclass(frozen=True)
class Averaging(GA):
    def cross(self, first, second):
        return (first + second) / 2


@dataclass(frozen=True)
class WholeSpot(Spot):
    def mutate(self, children, rate):
        return children.round() - 1


def second_generation(tmp_path, **settings):
    given = QUICK | {"env": Darts, "policy": Spot, "out": tmp_path} | settings
    return [one.genomes for one in neuroevo.evolve("stop.generations=2", **given)]


@pytest.mark.parametrize(
    "own", [{"search": Whole(20, elites=2)}, {"search": GA(20, elites=2), "policy": WholeSpot}]
)
def test_a_ga_takes_a_mutation_from_its_subclass_or_the_policy(own, tmp_path):
    first, second = second_generation(tmp_path, **own)
    assert torch.equal(second[2:], second[2:].round())
    assert all((first == elite).all(1).any() for elite in second[:2])


def test_a_ga_takes_a_crossover(tmp_path):
    first, second = second_generation(tmp_path, search=Averaging(20, mutation_rate=0, parents=20))
    means = ((first[:, None] + first) / 2).flatten(0, 1)
    assert all((means == child).all(1).any() for child in second)
    assert not all((first == child).all(1).any() for child in second)


def test_own_operators_resume_exactly(tmp_path):
    parts, whole = stopped_and_whole(tmp_path, search=Whole(12))
    assert without_curves(parts) == without_curves(whole)
