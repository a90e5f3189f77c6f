"""The loop, functions, sweeps of objects, and scoring for other libraries, from Python."""

import numpy as np
import pytest
import torch

import neuroevo
from neuroevo.search.ga import GA
from neuroevo.search.joining import joined
from tests.runs.helpers import outcome, resume_darts, rows, train_darts
from tests.search.test_own_searches import Climb
from tests.toy_worlds import QUICK, Darts, Spot

SMALL = "search.population=12", "validation.episodes=8"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def darts(how, *words, **settings):
    return how(*SMALL, *words, **{"env": Darts} | QUICK | settings)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1)


def test_evolve_shows_each_generation_and_leaves_the_run_that_train_does():
    seen = list(darts(neuroevo.evolve, "stop.generations=5", "search=pgpe", out="a"))
    run = seen[-1].run
    assert outcome(run) == outcome(darts(neuroevo.train, "stop.generations=5", "search=pgpe"))
    assert [one.number for one in seen] == [1, 2, 3, 4, 5]
    assert not torch.equal(seen[0].genomes, seen[1].genomes)
    for one, row in zip(seen, rows(run), strict=True):
        assert float(one.fitness.max()) == pytest.approx(float(row["fitness_best"]))
        assert one.metrics["generation"].tolist() == [one.number] * len(one.genomes)


def test_break_finishes_the_run_and_a_resume_carries_it_on():
    threads = torch.get_num_threads()
    for generation in darts(neuroevo.evolve, "stop.generations=6", out="a"):
        assert torch.get_num_threads() == threads
        assert neuroevo.evaluate(generation.run, env=Darts, episodes=2, engine="batched")
        if generation.number == 3:
            break
    run = generation.run
    assert (run.status["state"], run.status["stopped_by"], len(rows(run))) == (
        "finished",
        "break",
        3,
    )
    assert run.score is not None
    whole = outcome(darts(neuroevo.train, "stop.generations=6")) | {"curves": None}
    assert outcome(resume_darts(run)) | {"curves": None} == whole


def test_evolve_refuses_a_mistake_at_once_and_raises_a_failure():
    with pytest.raises(neuroevo.UserError, match=r"search\.populaton"):
        neuroevo.evolve("search.populaton=3")
    with pytest.raises(neuroevo.UserError, match="fitnes"):
        list(darts(neuroevo.evolve, search=Climb(fault="raises")))


def test_a_budget_in_steps_ends_the_run_and_can_be_raised(tmp_path):
    run = darts(neuroevo.train, "episodes=2", "stop.steps=50")
    assert (run.status["stopped_by"], run.status["steps"]) == ("stop.steps", 72)
    assert resume_darts(run, "stop.steps=1e2").status["steps"] == 120


def test_a_run_or_a_sweep_is_replaced_only_when_asked_and_able_to_start(tmp_path):
    out = tmp_path / "cell"
    darts(neuroevo.sweep, "seed=0,1", "stop.generations=1", out=out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(neuroevo.UserError, match="already holds"):
        train_darts(out)
    with pytest.raises(neuroevo.UserError, match="spread"):
        train_darts(out, "env.spread=-1", replace=True)
    assert (out / "seed-0/best.pt").exists()
    replaced = train_darts(out, "stop.generations=2", replace=True)
    assert outcome(replaced) == outcome(train_darts(tmp_path / "new", "stop.generations=2"))
    assert not (out / "seed-0").exists()
    again = darts(neuroevo.sweep, "seed=2,3", "stop.generations=1", out=out, replace=True, init=out)
    assert len(again.runs) == 2 and not (out / "best.pt").exists()
    assert (out / "notes.txt").read_text() == "mine"


def test_a_sweep_takes_names_classes_and_objects():
    searches = ["pgpe", GA(12, mutation_rate=0.5), Climb, Climb(step=0.5)]
    over = {"seed": range(2), "search": searches}
    sweep = darts(neuroevo.sweep, "stop.generations=3", over=over, engine="fused", out="s")
    assert [run.status["state"] for run in sweep.runs] == ["finished"] * 8
    names = {setting.values["search"] for setting in neuroevo.report(sweep).settings}
    assert names == {"pgpe", "GA(population=12, mutation_rate=0.5)", "Climb", "Climb(step=0.5)"}
    alone = darts(neuroevo.train, "stop.generations=3", seed=1, search=searches[3], engine="fused")
    assert outcome(sweep.runs[-1]) == outcome(alone)


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"seed": 3}, "must be a list"),
        ({"search": "ga"}, "must be a list"),
        ({"seed": []}, "from 1 to"),
        ({"search": [Climb, Climb()]}, "twice"),
        ({"sede": [0, 1]}, "Did you mean seed"),
    ],
)
def test_a_slip_in_over_is_explained(over, message):
    with pytest.raises(neuroevo.UserError, match=message):
        darts(neuroevo.sweep, over=over)


def test_minimize_logs_the_functions_own_values_and_resumes_exactly(tmp_path):
    def start(out, **stop):
        return neuroevo.minimize(rosenbrock, torch.zeros(4), stop=stop, out=out, progress=False)

    run = start("whole", fitness=1e-8, generations=900)
    assert run.status["stopped_by"] == "stop.fitness" and 0 <= run.score <= 1e-8
    best = [float(row["fitness_best"]) for row in rows(run)]
    assert best[0] > 1 and 0 <= best[-1] < 1e-6
    [file] = neuroevo.export(run, "best.pt", env=rosenbrock)
    assert torch.load(file)["state_dict"]["genome"].tolist() == pytest.approx([1] * 4, abs=1e-3)
    start("parts", generations=20)
    stop = {"fitness": 1e-8, "generations": 900}
    parts = neuroevo.resume("parts", env=rosenbrock, stop=stop, progress=False)
    assert outcome(parts) | {"curves": None} == outcome(run) | {"curves": None}


@pytest.mark.parametrize("start", [np.zeros(3), torch.zeros(3, dtype=torch.float64), [0, 0, 0]])
@pytest.mark.parametrize("search", ["cmaes", "ga"])
def test_maximize_gives_the_function_points_of_the_starts_kind(start, search):
    def peak(x):
        assert type(x) is (np.ndarray if isinstance(start, np.ndarray) else torch.Tensor)
        assert x.dtype == getattr(start, "dtype", torch.float32)
        x -= 0.5  # which must not reach the search
        return 2 - (x * x).sum(1)

    run = neuroevo.maximize(peak, start, f"search={search}", "stop.generations=60", progress=False)
    assert run.score == pytest.approx(2, abs=1e-2)


def test_a_long_start_is_stored_and_searched_around_as_it_is():
    start = torch.linspace(-5, 5, 2001)
    words = "stop.generations=1", "search.sigma=1e-6"
    run = neuroevo.minimize(rosenbrock, start, *words, progress=False)
    assert torch.allclose(run.genome, start, atol=1e-4)
    assert neuroevo.load(run, env=rosenbrock).policy.world.start == tuple(start.tolist())


def test_a_sweep_of_a_minimisation_is_won_by_the_lowest():
    over = {"search.sigma": [1e-9, 0.5], "seed": [0, 1]}
    words = "stop.generations=30", "search=snes", "search.sigma_min=1e-9"
    sweep = neuroevo.minimize(rosenbrock, [-1.0, 1.0], *words, over=over, progress=False)
    assert neuroevo.report(sweep).settings[0].values == {"search.sigma": 0.5}
    best = min(run.score for run in sweep.runs)
    assert neuroevo.load(sweep, env=rosenbrock).origin["score"]["validation"] == best


@pytest.mark.parametrize(
    ("function", "start", "message"),
    [
        (lambda x: x.sum(), [1.0, 2.0], r"one value for each row.*torch.vmap"),
        (lambda x: None, [1.0], "not a NoneType"),
        (lambda x: x[:, 5], [1.0], r"IndexError.*\n  at .*test_library.py:\d+"),
        (rosenbrock, 3.0, "start must be one point"),
        (rosenbrock, [float("inf")], "finite"),
        ("rosenbrock", [1.0], "is the function"),
    ],
)
def test_a_mistake_in_a_function_gets_a_line(function, start, message):
    with pytest.raises(neuroevo.UserError, match=message):
        neuroevo.minimize(function, start, progress=False)


def test_a_scorer_scores_as_training_does():
    [first] = darts(neuroevo.evolve, "stop.generations=1", "seed=3", policy=Spot)
    scorer = neuroevo.scorer(env=Darts, policy=Spot, seed=3, engine="batched")
    scored = scorer(first.genomes.numpy())
    assert scorer.genes == 2 and torch.equal(scored.fitness, first.fitness)
    assert not torch.equal(scorer(first.genomes).fitness, first.fitness)
    assert torch.equal(scorer(first.genomes, generation=1).fitness, first.fitness)
    near, far = (scorer.subject(np.full(2, x)) for x in (0.5, 3))
    scores = neuroevo.evaluate([near, far], engine="batched")
    assert scores[0]["fitness"]["mean"] > scores[1]["fitness"]["mean"]
    with pytest.raises(neuroevo.UserError, match=r"\[P, 2\] genomes, not \[3\]"):
        scorer(torch.zeros(3))


def test_a_problem_has_a_sense_for_each_objective_and_no_nan():
    objectives = ["fitness", "-never", "-steps"]
    problem = neuroevo.problem(env=Darts(players=2), objectives=objectives, engine="batched")
    problem.evaluate(batch := problem.generate_batch(5))
    assert problem.senses == ["max", "min", "min"]
    assert batch.evals.isfinite().all() and batch.evals[:, 2].tolist() == [1] * 5
    assert torch.equal(problem.scorer.subject(batch[0]).genome, batch.values[0].clone())
    with pytest.raises(neuroevo.UserError, match="Did you mean right"):
        neuroevo.problem(env=Darts, objectives="rigth", engine="batched")


def test_only_neighbours_are_joined_without_a_copy():
    table = torch.rand(9, 4)
    a, b, c = table.split([2, 3, 4])
    assert joined([b, c]).data_ptr() == b.data_ptr()
    for parts in ([b, c], [a, c], [b, a], [a, b.clone()], [table[::2]] * 2, [table[:, :2]] * 2):
        assert torch.equal(joined(parts), torch.cat(parts))
