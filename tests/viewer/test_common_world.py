"""Two episodes that stand side by side come from one world, whatever has happened to its files."""

import math
from dataclasses import replace

import pytest

import neuroevo
from envs_torch.sheepdog import Sheepdog
from envs_torch.snake import Snake
from neuroevo.viewer.session import Session
from neuroevo.viewer.watched import Choice
from tests.viewer.helpers import EAGER, Walk, train_walkers, untrained, walker, watched_of

TINY = "search.population=8", "validation.episodes=1", "gif=false", "engine=batched", "device=cpu"


def world_of(watched, **choice):
    return watched.subject_episode(Choice(**choice)).game.world


def fitness_of(watched, **choice):
    episode = watched.subject_episode(Choice(**choice))
    episode.run_on(math.inf)
    return episode.extent()["fitness"]


def test_one_genome_scores_the_same_on_both_sides_however_it_was_paid():
    watched = watched_of(walker(steps=3), walker(steps=5, prize=7))
    assert fitness_of(watched, subject=1) == fitness_of(watched) > 0
    described = watched.describe(Choice(1))
    assert [described[key]["env.prize"] for key in ("settings", "ownSettings")] == ["1.0", "7.0"]


def test_the_snake_champion_takes_the_rewards_of_the_first_and_keeps_its_senses():
    world = Snake(step_reward=0.02, roaming_reward=0.03, size=6)
    watched = watched_of(untrained("snake", world), "champion:snake")
    assert world_of(watched) == world
    assert world_of(watched, subject=1) == replace(world, senses="keen")


@pytest.mark.parametrize("order", [1, -1])
def test_two_dogs_play_one_field_from_one_start(order):
    watched = watched_of(*[untrained("sheepdog", Sheepdog()), "champion:sheepdog"][::order])
    ours, theirs = (watched.describe(Choice(number, episode=4))["poster"] for number in (0, 1))
    assert ours["place"] == theirs["place"] == ("open" if order == 1 else "farm")
    assert (
        ours["start"] == theirs["start"] != watched.describe(Choice(episode=8))["poster"]["start"]
    )


def test_bees_with_other_eyes_start_alike():
    watched = watched_of("champion:bees", "champion:bees-stereo")
    ours, theirs = watched.describe_all(Choice())["subjects"]
    assert ours["poster"]["start"] == theirs["poster"]["start"]
    assert ours["settings"] | {"env.vision": "stereo"} == theirs["settings"]


def test_a_subject_follows_the_first_of_its_own_kind():
    watched = watched_of("baseline:shortest", walker(prize=2), walker(prize=3, word="gale"))
    assert world_of(watched, subject=2) == Walk(prize=2, word="gale")
    assert [watched.describe(Choice(number))["kind"] for number in range(3)] == [0, 1, 1]


def test_only_a_reload_reads_a_map_again(tmp_path):
    town, run = tmp_path / "town.txt", tmp_path / "run"
    town.write_text(roads := "node a 0 0\nnode b 9 0\nroad a b\nstart a\ngoal b\n")
    words = "env=city", *TINY, "stop.generations=1"
    neuroevo.train(*words, env={"map": town}, out=run, progress=False)
    watched = watched_of(run, env={"map": town})
    session, first = Session(watched), world_of(watched)
    town.write_text(f"{roads}cop 1 1 5")
    neuroevo.resume(run, "stop.generations=2", progress=False)
    assert "error" not in session.answer({"ask": "history"})
    assert world_of(watched) == world_of(watched, generation=2) == first

    session.answer({"ask": "reload"})
    edited = world_of(watched)
    assert first != edited == world_of(watched, generation=1)
    assert not watched.history(0)["ownRules"]
    town.write_text(f"node c 0 9\nroad a c\n{roads}")
    assert "nothing for the new a–c" in session.answer({"ask": "reload"})["error"]
    town.write_text(f"{roads}road nowhere")
    assert "write `road NAME NAME`" in session.answer({"ask": "reload"})["error"]
    assert world_of(watched, generation=1) == edited


def test_only_a_reload_imports_a_world_again(tmp_path):
    file = tmp_path / "paid.py"
    code = (
        "from dataclasses import dataclass\nfrom tests.viewer.helpers import Walk\n"
        "@dataclass(frozen=True)\nclass Paid(Walk):\n"
        "    def fitness(self, state):\n        return 0 * state.x + {}\n"
    )
    file.write_text(code.format(1))
    env, run = f"{file}:Paid", tmp_path / "run"
    words = *TINY, "stop.generations=1", "env.steps=2"
    neuroevo.train(*words, env=env, out=run, progress=False)
    watched = watched_of(run, env=env)
    file.write_text(code.format(200))
    assert (fitness_of(watched, generation=1), watched.history(0)["ownRules"]) == (1, True)
    watched.reload()
    assert (fitness_of(watched, generation=1), watched.history(0)["ownRules"]) == (200, False)
    file.write_text(code.format("undefined"))
    assert "NameError" in Session(watched).answer({"ask": "reload"})["error"]
    assert fitness_of(watched, generation=1) == 200


def test_a_resume_under_other_rules_moves_every_side_to_them(tmp_path):
    train_walkers(tmp_path, 1)
    watched = watched_of(tmp_path, walker(), env=Walk)
    session = Session(watched)
    before = session.answer({"ask": "history"})["version"]
    neuroevo.resume(tmp_path, "stop.generations=2", "env.prize=5", env=Walk, progress=False)
    assert session.answer({"ask": "history"})["version"] > before
    assert watched.history(0)["rescored"] == [1]
    assert world_of(watched, generation=1) == world_of(watched, subject=1) == Walk(steps=6, prize=5)
    [scored] = neuroevo.compare([tmp_path], episodes=1, env=Walk, **EAGER)
    assert fitness_of(watched) == pytest.approx(scored.fitness.item())
