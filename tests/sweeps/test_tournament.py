import csv
import shutil
from dataclasses import replace

import pytest

import neuroevo
from neuroevo import UserError
from neuroevo.cli.summary import report as print_summary
from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Hardware
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import winner
from neuroevo.sweeps.tournament import Matches
from tests.match_worlds import Chase, Contest
from tests.runs.helpers import outcome
from tests.toy_worlds import QUICK

SMALL = "search.population=12", "validation.episodes=8"
BATCHED = {"engine": "batched"}


def sweep(out, *overrides, **settings):
    return neuroevo.sweep(*SMALL, *overrides, out=out, **{"env": Contest, **QUICK, **settings})


def sweep_from(folder, spots, *overrides):
    """A short run from each spot."""
    scorer = neuroevo.scorer(env=Contest, policy="vector", **BATCHED)
    files = [str(folder / f"{number}.pt") for number in range(len(spots))]
    for file, spot in zip(files, spots, strict=True):
        neuroevo.export(scorer.subject([spot, 0, 0]), file)
    words = "policy=vector", "search=cmaes", "stop.generations=3", f"init={','.join(files)}"
    return sweep(folder / "sweep", *words, *overrides)


def miss(run):
    return neuroevo.evaluate(run, against=run, **BATCHED)["metrics"]["miss"]["mean"]


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    """With unequal sides, and champions of two architectures."""
    words = "policy.hidden=[],[2]", "stop.generations=1,25", "search=cmaes", "env.head_start=9"
    return sweep(tmp_path_factory.mktemp("contest"), *words)


def test_the_winner_is_the_strongest_champion_and_not_the_one_that_came_furthest(tmp_path):
    result = sweep_from(tmp_path, (-5, 1), "search.sigma=0.02")
    improved, strong = result.runs
    assert improved.score > strong.score
    assert winner(RunFolder(result.path)).folder.path == strong.path


def test_a_genome_does_not_win_by_harming_itself_and_its_opponent_more(tmp_path):
    result = sweep_from(tmp_path, (0.6, 0.33), "env.game=commons", "search.sigma=0.001")
    greedy, modest = result.runs
    assert neuroevo.evaluate(greedy, against=modest, **BATCHED)["losses"] == 0
    best = winner(RunFolder(result.path))
    assert best.folder.path == modest.path and best.tournament


def test_a_run_that_never_scored_does_not_make_partners_play_a_tournament(tmp_path):
    words = "env.game=lift", "search.sigma=0.05", "validation.episodes=200"
    result = sweep_from(tmp_path, (-5, 0), *words)
    scores = [run.status["champion"]["score"] for run in result.runs]
    assert [score["against"] for score in scores] == ["generation 1", "itself"]
    best = winner(RunFolder(result.path))
    assert (best.folder.path, best.tournament) == (result.runs[1].path, None)


def test_champions_of_different_policies_are_ranked_by_their_matches(contest, capsys):
    report = neuroevo.report(contest, **BATCHED)
    rows = list(csv.DictReader(report.csv.read_text().splitlines()))
    misses = [miss(contest.path / row["run"]) for row in rows]
    assert misses[0] == min(misses) and max(misses[:2]) < min(misses[2:])
    assert sum(float(row["test/win rate"]) for row in rows) == pytest.approx(len(rows) / 2)
    page = report.html.read_text()
    assert "<h2>Tournament</h2>" in page and f"Generations of {rows[0]['run']}" in page
    assert print_summary(contest) == 0
    assert f"1. {rows[0]['run']}" in capsys.readouterr().out


def test_a_tournament_is_played_again_when_a_champion_has_changed(contest, tmp_path):
    copy = shutil.copytree(contest.path, tmp_path / "copy")
    neuroevo.resume(copy / contest.runs[0].path.name, "stop.generations=3", progress=False)
    with pytest.raises(UserError, match="have yet to play each other"):
        winner(RunFolder(copy))
    assert neuroevo.load(copy, **BATCHED).label == str(winner(RunFolder(copy)).folder.path)


def test_champions_of_unlike_worlds_have_a_winner_only_by_request(tmp_path):
    result = sweep(tmp_path, "env.head_start=1,2", "policy=vector", "stop.generations=1")
    with pytest.raises(UserError, match="has no winner"):
        neuroevo.load(result, **BATCHED)
    by_fitness, by_miss = (neuroevo.report(result, by=by, **BATCHED) for by in ("fitness", "-miss"))
    assert {job.criterion.name for job in by_fitness.jobs} == {"win rate"}
    assert by_miss.jobs[0].held_out == by_miss.jobs[0].test["metrics"]["miss"]


def test_a_runs_report_sets_generations_against_generations(contest):
    run = contest.runs[1]
    [table] = neuroevo.report(run, **BATCHED).generations
    assert (table.names[0], *table.names[-2:]) == ("1", "25", "champion")
    match = neuroevo.evaluate(run, against=f"{run.path}@1", **BATCHED)
    assert table.fitness[-1, 0] == pytest.approx(match["fitness"]["mean"], abs=1e-5)
    assert table.fitness == pytest.approx(-table.fitness.T, abs=1e-5)
    assert "generation against" in (run.path / "report.html").read_text()


def test_jobs_with_roles_share_launches_and_equal_single_runs(tmp_path):
    words = "policy.hidden=[]", "stop.generations=3"
    result = sweep(tmp_path, *words, "roles.hider.search=ga,pgpe", env=Chase, engine="fused")
    alone = neuroevo.train(
        *SMALL, *words, "roles.hider.search=pgpe", env=Chase, out=tmp_path / "alone",
        **QUICK | {"engine": "fused"},
    )  # fmt: skip
    assert outcome(result.runs[1]) == outcome(alone)
    assert result.runs[1].status["roles"] == alone.status["roles"]
    report = neuroevo.report(result, **BATCHED)
    assert [table.role for table in report.generations] == ["seeker", "hider"]
    seeker, hider = (neuroevo.report(result, role=role, **BATCHED) for role in Chase.roles)
    assert [table.role for table in hider.generations] == ["hider"]
    for whole, *own in zip(report.jobs, seeker.jobs, hider.jobs, strict=True):
        assert whole.validation == pytest.approx(sum(job.validation for job in own) / 2)
        assert own[1].test == whole.status["roles"]["hider"]["score"]["test"]
    assert "The best hider champion is in" in hider.html.read_text()
    assert [one.role for one in neuroevo.report(alone, role="hider").generations] == ["hider"]
    for folder in (result, alone):
        with pytest.raises(UserError, match="Did you mean hider"):
            neuroevo.report(folder, role="hidr")


def test_a_role_does_not_win_by_harming_its_opponent(tmp_path):
    """The seekers are the same. The hider that goes far loses by it, and costs a seeker more."""
    scorer = neuroevo.scorer(env=Chase, policy="vector", role="hider", **BATCHED)
    modest, spiteful = (scorer.subject([spot, 0]).in_role("seeker") for spot in (2, 5))
    matches = Matches(Catalog(), Hardware(**BATCHED), 8)
    points = matches.points(replace(spiteful, label="spite"), modest, matches.validation_keys)
    assert points.mean(0).tolist() == [0.5, 0]


def test_a_search_is_steered_by_matches_among_its_trials(tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    from neuroevo.sweeps.tournament import Ladder

    ratings, rate = {}, Ladder.rate
    monkeypatch.setattr(
        Ladder, "rate", lambda self, run: ratings.setdefault(run.path, rate(self, run))
    )
    words = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "policy=vector"
    result = sweep(tmp_path, *words, "search.first_scale=interval(0.01,0.2)", "stop.generations=1")
    by_skill = sorted(result.runs, key=miss)
    assert ratings[by_skill[0].path] == max(ratings.values())
    assert ratings[by_skill[-1].path] == min(ratings.values())
