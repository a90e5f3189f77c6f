from dataclasses import replace

import pytest
import torch

import neuroevo
from neuroevo.search.ga import GA
from tests.runs.helpers import outcome, resume_darts, rows, train_darts
from tests.search.helpers import Driven
from tests.search.test_own_searches import Whole
from tests.search.test_registry import reloaded
from tests.search.test_searchers import closeness, generations
from tests.sweeps.helpers import sweep_darts

WORDS = "search.population=70", "search.islands=4", "search.halve_every=2"
WORDS += ("search.average_parents=true",)


def labelled(search, labels):
    """A searcher whose first genomes are all alike on each island, and score their label."""
    searcher = Driven(replace(search, mutation_rate=0), lambda own: own[:, 0], torch.zeros(10))
    first = searcher.ask(0)
    first[:] = torch.tensor(labels).repeat_interleave(len(first) // len(labels))[:, None]
    searcher.tell(searcher.outcome(first))
    return searcher


def census(genomes):
    assert (genomes == genomes[:, :1]).all()  # no child has parents from two islands
    labels, counts = genomes[:, 0].unique(return_counts=True)
    return dict(zip(labels.tolist(), counts.tolist(), strict=True))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"elites": 7, "replay_elites": False},
        {"elites": 99, "selection": "roulette", "crossover": "weighted"},
        {"elites": 0, "parents": 1, "selection": "tournament", "schedule": "self_adaptive"},
    ],
)
def test_islands_breed_apart_and_the_better_half_take_over(settings):
    searcher = labelled(GA(100, islands=5, halve_every=2, **settings), [2, 5, 1, 4, 3])
    seen = [census(searcher.advance(seed)[0]) for seed in range(1, 8)]
    assert seen[0] == dict.fromkeys([1, 2, 3, 4, 5], 20)
    assert seen[1] == seen[2] == {5: 34, 4: 33, 3: 33}
    assert seen[3] == seen[4] == {5: 50, 4: 50}
    assert seen[5] == seen[6] == {5: 100}


def test_one_lucky_generation_does_not_save_an_island():
    searcher = labelled(GA(32, islands=2, halve_every=50), [1, 2])
    for seed in range(1, 49):
        searcher.advance(seed)
    genomes = searcher.ask(49)
    searcher.tell(searcher.outcome(3 - genomes))
    assert census(searcher.ask(50)) == {2: 32}


def test_scores_from_a_changed_world_do_not_count():
    searcher = labelled(GA(32, islands=2, halve_every=50), [1, 2])
    for seed in range(1, 50):
        searcher.advance(seed)
    searcher.rescore(searcher.outcome(3 - searcher.scored()[0]))
    assert census(searcher.ask(50)) == {1: 32}


def test_a_smaller_population_on_resume_keeps_the_best_islands():
    search = GA(64, islands=4, mutation_rate=0)
    searcher = reloaded(replace(search, population=32), labelled(search, [3, 1, 4, 2]))
    assert census(searcher.ask(1)) == {3: 16, 4: 16}


@pytest.mark.parametrize(("population", "islands"), [(2, 1), (31, 1), (33, 2), (101, 4)])
def test_any_population_is_shared_out(population, islands):
    searcher, history = generations(GA(population, islands=4), closeness, 3)
    assert searcher.figures()["islands"] == islands
    assert [len(genomes) for genomes, _ in history] == [population] * 3


def test_islands_find_a_peak_that_one_population_misses():
    def two_peaks(genomes):  # the higher one starts lower
        along = genomes[:, 0]
        return torch.where(along > 0, 1.5 * along.clamp(max=1), -along.clamp(min=-4))

    def summits(islands):
        search = GA(256, 0, parents=0.05, islands=islands, halve_every=15, first_scale=0.1)
        search = replace(search, mutation_rate=1, mutation_scale=0.2)
        for run in range(10):
            searcher = Driven(search, two_peaks, torch.zeros(1))
            yield [searcher.advance(100 * run + seed)[1] for seed in range(65)][-1].median()

    assert sum(summit > 3 for summit in summits(1)) <= 5
    assert sum(summit > 3 for summit in summits(16)) >= 9


def test_the_first_favourite_is_the_mean_of_the_leading_islands_parents():
    search = GA(32, parents=8, islands=2, average_parents=True)
    searcher, [(genomes, fitness)] = generations(search, closeness, 1)
    island = int(fitness.view(2, 16).mean(1).argmax())
    parents = genomes.split(16)[island][fitness.split(16)[island].topk(4).indices]
    mean, best = searcher.favourites()
    torch.testing.assert_close(mean, parents.mean(0))
    assert torch.equal(best, genomes[fitness.argmax()])


@pytest.mark.parametrize("search", [GA(32), Whole(32, average_parents=True)])
def test_no_mean_is_taken_unasked_or_of_genes_with_their_own_operators(search):
    searcher, [(genomes, fitness)] = generations(search, closeness, 1)
    [best] = searcher.favourites()
    assert torch.equal(best, genomes[fitness.argmax()])


def test_a_run_is_the_same_resumed_and_in_a_sweep(tmp_path):
    whole = train_darts(tmp_path / "whole", *WORDS, "stop.generations=6", "seed=1")
    assert [float(row["islands"]) for row in rows(whole)] == [4, 4, 2, 2, 1, 1]
    train_darts(tmp_path / "parts", *WORDS, "stop.generations=2", "seed=1")
    with pytest.raises(neuroevo.UserError, match=r"search\.islands cannot change"):
        resume_darts(tmp_path / "parts", "search.islands=2")
    resume_darts(tmp_path / "parts", "stop.generations=6")
    sweep_darts(tmp_path / "sweep", *WORDS, "stop.generations=6", "seed=0,1")
    runs = whole, tmp_path / "parts", tmp_path / "sweep" / "seed-1"
    first, *others = (outcome(run) | {"curves": None} for run in runs)
    assert others == [first, first]


@pytest.mark.parametrize(
    "word", ["islands=0", "islands=2.5", "islands=5000", "halve_every=0", "stall_check=3"]
)
def test_bad_settings_are_refused_by_name(word, tmp_path):
    with pytest.raises(neuroevo.UserError, match=f"search.{word.partition('=')[0]}"):
        train_darts(tmp_path, f"search.{word}")
