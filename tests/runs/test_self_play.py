import math
from dataclasses import dataclass

import pytest
import torch

import neuroevo
from envs_torch.roles import roles_of, seen_by
from neuroevo.engines import Engine
from neuroevo.engines.seating import Seating
from neuroevo.policies.vector import Vector
from neuroevo.runs.config import Validation
from neuroevo.runs.evaluator import Evaluator, Opponents, Population
from neuroevo.runs.judge import Contender
from neuroevo.runs.league import Results, Table
from neuroevo.runs.match_judge import ENTRANTS, MatchJudge
from neuroevo.runs.matchmaking import HALL_SIZE, HallOfFame, MatchEvaluator
from neuroevo.store.folder import RunFolder
from tests.match_worlds import Chase, Contest, Password
from tests.pong import Pong
from tests.runs.helpers import edit, events, outcome
from tests.toy_worlds import QUICK

ROCK, PAPER, SCISSORS = 20 * torch.eye(3)
EVEN = torch.zeros(3)


def train(out, *overrides, **settings):
    small = "search.population=12", "policy=vector", "validation.episodes=8"
    return neuroevo.train(*small, *overrides, out=out, **{"env": Contest, **QUICK, **settings})


def resume(out, *overrides):
    return neuroevo.resume(out, *overrides, env=Contest, progress=False)


def engine_of(world):
    roles = tuple(Vector(seen_by(world, role)) for role in roles_of(world))
    return Engine(world, Seating(world, roles) if roles else Vector(world), "batched")


def champions(world, genomes):
    """After each of these has been a round's only finalist."""
    judge = MatchJudge(Validation(episodes=16), Evaluator(engine_of(world), 16, 1), seed=0)
    for generation, genome in enumerate(genomes, 1):
        judge.enter(Contender(genome, generation))
        judge.decide(judge.validate(judge.finalists([])))
        assert len(judge.state_dict()["entrants"]) <= ENTRANTS
        yield judge.champion


def aiming(*spots):
    return [torch.tensor([spot, 0.0, 0.0]) for spot in spots]


def test_a_cycle_does_not_unseat_the_genome_that_nobody_beats():
    cycle = [pure + turn for turn in range(5) for pure in (SCISSORS, SCISSORS - 0.5, ROCK, PAPER)]
    held = list(champions(Contest("cycle"), [ROCK, PAPER, EVEN, *cycle]))
    assert {champion.generation for champion in held[3:]} == {3}  # once scissors has played


@pytest.mark.parametrize("world", [Contest(), Contest(players=3), Contest(head_start=9)])
def test_the_strongest_stays_champion_when_later_generations_forget(world):
    spots = -4, -3, -2, 1, *(-0.1 * n for n in range(10))
    held = list(champions(world, aiming(*spots)))
    assert [champion.generation for champion in held] == [1, 2, 3, *[4] * 11]
    ratings = [champion.standings[0].rating for champion in held[:4]]
    assert ratings[0] == 0 and ratings == sorted(set(ratings))
    assert held[1].fitness == pytest.approx(1 - 1 / world.players)  # one nearer than generation 1


def test_among_partners_the_champion_is_the_best_with_its_own_copies():
    *_, champion = champions(Contest("team", 3), aiming(-4, 0, 1, -1))
    assert (champion.generation, champion.standings[0].against) == (3, None)
    assert -0.5 < champion.fitness < 0


@dataclass(frozen=True)
class Agree(Chase):
    """Both gain by naming the same number, and each would like it a little its own way."""

    def fitness(self, state):
        gap = (state.moves[0] - state.moves[1]).abs()
        return {"seeker": 0.02 * state.moves[0] - gap, "hider": -0.01 * state.moves[1] - gap}


def test_partners_with_unlike_tastes_come_from_one_generation():
    lineups = torch.tensor([[0, 3, 0], [-2, -2, 0], [2, 2, 0], [5, 0, 0.0]])
    *_, champion = champions(Agree(), lineups)
    assert champion.genome.tolist() == [2, 2, 0]
    assert {standing.against for standing in champion.standings} == {None}


def test_allied_roles_are_judged_and_chosen_together():
    lineups = torch.tensor([[0, 0, 1], [0, 1, -1], [0, -1, 0], [0, 6, 6], [0, 0.5, 0]])
    *_, champion = champions(Password(), lineups)
    assert champion.genome[1:].tolist() == [6, 6]
    for standing in champion.standings[1:]:
        assert standing.against == 1 and standing.fitness == pytest.approx(0.6)


def test_allies_never_come_from_the_hall():
    now, past = [torch.zeros(1, 1)] * 3, [torch.tensor([10.0, 0, 5])]
    population = Population(now[1], 0, 1, Opponents(now, past, allies=[2]))
    [scores] = MatchEvaluator(engine_of(Password()), 4, 1).score([population], 1)
    assert scores.fitness.tolist() == pytest.approx([0.1 * 10 / 2])


def test_a_run_with_allies_resumes_exactly(tmp_path):
    whole = train(tmp_path / "whole", "stop.generations=9", env=Password)
    train(tmp_path / "parts", "stop.generations=5", env=Password)
    parts = neuroevo.resume(tmp_path / "parts", "stop.generations=9", progress=False)
    assert outcome(parts) == outcome(whole) and parts.status["roles"] == whole.status["roles"]
    assert RunFolder(parts.path).read_checkpoint()["selection"]["teams"] == [0, 1, 1]


def test_init_takes_a_runs_generation(tmp_path):
    first = train(tmp_path / "first", "stop.generations=6")
    train(tmp_path / "next", f"init={first.path}@2", "stop.generations=1")
    start = RunFolder(tmp_path / "next").read_start()
    assert torch.equal(start, neuroevo.load(first, generation=2).genome)
    assert not torch.equal(start, first.genome)


def test_a_genome_that_breaks_every_game_spoils_no_other_strength():
    *_, champion = champions(Contest(), aiming(-4, math.nan, 1, 0))
    assert champion.generation == 3 and math.isfinite(champion.fitness)


def test_a_broken_first_generation_gives_way_as_the_reference():
    *_, champion = champions(Contest(), aiming(math.nan, -4, -3))
    assert champion.standings[0].against == 2 and champion.fitness == pytest.approx(0.5)


def test_an_opponent_that_breaks_its_games_ranks_nobody_else_last():
    genomes = torch.stack(aiming(-1, math.nan, -3))
    population = Population(genomes, 0, 0, Opponents([genomes[:1]], aiming(math.nan)))
    [scores] = MatchEvaluator(engine_of(Contest()), 4, 1).score([population], 1)
    assert scores.fitness.tolist() == pytest.approx([0, -math.inf, -1], abs=1e-6)


def test_a_rating_is_on_the_elo_scale():
    class Referee:
        class sides:
            roles = 1

        def play(self, lineups, pairs, teams):
            second_wins = (torch.arange(1100) % 11 > 0) * 2.0 - 1
            fitness = (pairs[:, :1] * second_wins)[None, :, None]
            return Results(fitness, -fitness, {}, 0)

    table, _ = Table.empty().extended(torch.zeros(2, 1), Referee())
    assert table.ratings[0].tolist() == pytest.approx([0, 400], abs=1)


def test_a_population_meets_the_same_opponents_of_both_kinds_on_each_side_in_turn():
    world = Contest(head_start=100)
    genomes = torch.stack(aiming(-1, -2, -1, -4))
    opponents = Opponents([torch.stack(aiming(-10))], aiming(-30))
    evaluator = MatchEvaluator(engine_of(world), 4, 1)
    [scores] = evaluator.score([Population(genomes, 0, 0, opponents)], 1)
    assert scores.fitness.tolist() == pytest.approx([9.5, 9, 9.5, 8], abs=1e-4)
    assert scores.steps.tolist() == [4] * 4


def test_the_hall_of_fame_spans_the_whole_run():
    hall = HallOfFame()
    for generation in range(1, 1001):
        hall.add(EVEN, generation)
    kept = torch.tensor([generation for _, generation in hall.members])
    assert (len(kept), kept[0], kept[-1]) == (HALL_SIZE, 1, 1000)
    assert kept.diff().max() < 2 * 1000 / HALL_SIZE


@pytest.mark.parametrize("search", ["ga", "pgpe", "cmaes"])
def test_a_zero_sum_run_ends_with_a_champion_that_beats_generation_1(tmp_path, search):
    run = train(tmp_path, f"search={search}", "stop.generations=30")
    champion, history = run.status["champion"], run.history
    assert champion["generation"] > 1 and champion["score"]["against"] == "generation 1"
    first = neuroevo.load(run, generation=1).genome
    assert abs(run.genome[0] - 1) < abs(first[0] - 1) and run.score > 0
    assert history["fitness_validation"][-1] == pytest.approx(champion["score"]["validation"])
    assert history["rating"][-1] > history["rating"][0]
    assert any(value.tag == "fitness/rating" for _, value in events(run))


def test_pongs_champion_beats_generation_1_and_a_scripted_paddle_that_it_never_met(tmp_path):
    words = "episodes=8", "stop.generations=80"
    run = neuroevo.train(*words, env=Pong, out=tmp_path, **QUICK | {"engine": "fused"})
    scripted = neuroevo.evaluate(run, "env.opponent=tracker", against=run, side=0, episodes=300)
    assert run.score > 3 and scripted["fitness"]["interval"][0] > 0


def test_stop_fitness_is_a_lead_over_generation_1(tmp_path):
    run = train(tmp_path, "search=cmaes", "stop.fitness=0.1", "validation.every=1")
    *before, last = run.history["fitness_validation"]
    assert run.status["stopped_by"] == "stop.fitness" and max(before) < 0.1 <= last


@pytest.mark.parametrize("words", [["search=map_elites"], ["search.replay_elites=false"]])
def test_genomes_that_rest_are_scored_against_the_new_opponents(tmp_path, words):
    small = "search.first_scale=0.02", "search.mutation_scale=0.02", "search.mutation_rate=1"
    run = train(tmp_path, *words, *small, "stop.generations=6")
    held = RunFolder(run.path).read_checkpoint()["search"]
    spots = held["genomes"][:, 0]
    assert spots.max() < 0.5  # short of every cue, so fitness is linear in the spot
    assert (held["fitness"] - spots / 2).std() < 1e-6 < spots.std()


@pytest.mark.parametrize("words", [["search=ga"], ["search=pgpe", "env.game=team"]])
def test_a_resume_is_exact(tmp_path, words):
    words = *words, "validation.every=2"
    whole = train(tmp_path / "whole", *words, "stop.generations=21")
    train(tmp_path / "parts", *words, "stop.generations=3")
    resume(tmp_path / "parts", "stop.generations=18")
    parts = resume(tmp_path / "parts", "stop.generations=21")
    assert outcome(parts) == outcome(whole)
    assert not any("rescored" in change for change in parts.status["changes"])


def test_a_changed_world_has_the_table_played_again(tmp_path):
    train(tmp_path, "stop.generations=4")
    run = resume(tmp_path, "env.game=team", "stop.generations=5")
    assert run.status["champion"]["score"]["against"] == "itself" and run.score < 0


def test_a_run_that_was_judged_among_copies_resumes_with_matches(tmp_path):
    train(tmp_path, "stop.generations=4")

    def as_it_was(checkpoint):
        old = "champion", "record", "recent", "debt", "won_round"
        del checkpoint["hall"], checkpoint["genes"]
        return checkpoint | {"selection": {key: checkpoint["selection"][key] for key in old}}

    edit(tmp_path / "checkpoint.pt", as_it_was)
    run = resume(tmp_path, "stop.generations=8")
    [change] = run.status["changes"]
    assert change["rescored"]["because"] == ["the champion was chosen without matches"]
    assert "rating" in run.status["champion"]["score"]


def test_a_scorer_repeats_a_generation_with_its_hall():
    scorer = neuroevo.scorer(env=Contest, policy="vector", engine="batched")
    genomes = torch.stack(aiming(-3, -2, -1))
    scorer(genomes + 1)
    second = scorer(genomes).fitness
    scorer(genomes - 5)
    assert torch.equal(scorer(genomes, generation=2).fitness, second)
    assert second.diff().tolist() == pytest.approx([0.5, 0.5])
