"""One subject against another: eval, replay and ablate, with and without roles."""

import json

import PIL.Image
import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.cli import main
from tests.engines.sided_worlds import Tiring, dasher, hunters
from tests.match_worlds import Contest
from tests.viewer.helpers import EAGER, walker

FEW = EAGER | {"episodes": 6}


def test_a_match_is_played_on_each_side_on_the_same_episodes():
    [match] = neuroevo.compare(dasher("seeker", gain=10), against=dasher("idler"), **FEW)
    assert match.sides == ("near", "far")
    assert (match.wins, match.draws, match.losses) == (12, 0, 0)
    goals = match.metrics["first_at"][:, 0]
    torch.testing.assert_close(match.metrics["last_at"][:, 1], goals)
    torch.testing.assert_close(match.lead, torch.stack([goals + 0.1, goals], 1))


def test_a_subject_that_meets_itself_wins_only_on_the_better_side():
    summary = neuroevo.evaluate(dasher("a"), against=dasher("b"), **FEW)
    assert [summary[key] for key in ("games", "wins", "draws", "losses")] == [12, 6, 0, 6]
    assert summary["lead"]["interval"] == pytest.approx([0, 0], abs=1e-6)
    near = summary["sides"]["near"]
    assert near["wins"] == 6
    assert near["rates"]["wins"]["interval"] == pytest.approx([0.6097, 1], abs=1e-4)
    assert "<td" in summary._repr_html_()


def test_where_the_side_decides_each_game_the_better_subject_wins_the_episodes():
    scorer = neuroevo.scorer("env.head_start=9", env=Contest, policy="vector", **EAGER)
    near, far = (scorer.subject([spot, 0, 0]) for spot in (1.0, -1.0))
    summary = neuroevo.evaluate(near, against=far, **FEW)
    assert summary["wins"] == summary["losses"] == 6
    assert summary["by_episode"] == {"wins": 6, "draws": 0, "losses": 0}
    assert "6 won, 0 drawn, 0 lost" in summary._repr_html_()


def test_among_several_agents_it_takes_each_seat_against_the_rest():
    seeker, idler = dasher("seeker", gain=10, agents=3), dasher("idler", agents=3)
    assert neuroevo.evaluate(seeker, against=idler, **FEW)["wins"] == 18
    assert list(neuroevo.evaluate(seeker, against=idler, side=2, **FEW)["sides"]) == ["agent 2"]


def test_a_scripted_policy_can_be_the_opponent():
    [match] = neuroevo.compare(dasher("idler"), against=Tiring, **FEW)
    assert match.losses == 12
    assert match.metrics["last_at"][0].tolist() == pytest.approx([0.2, -0.1])


def test_a_scripted_policy_of_another_world_is_named():
    with pytest.raises(UserError, match=r"Tiring one of \[1\]. This world's outputs are forward"):
        neuroevo.evaluate("baseline:volley", against=Tiring, **FEW)


def test_plain_eval_gives_rivals_an_opponent_and_leaves_partners_together():
    seeker = dasher("seeker", gain=10)
    summary = neuroevo.evaluate(seeker, **FEW)
    assert summary["against"] == "its untrained policy"
    assert summary["fitness"]["min"] > 0
    assert neuroevo.evaluate(seeker, side=0, **FEW)["fitness"]["min"] > 0.2
    seeker.origin["score"] = {"against": "itself"}
    assert "against" not in neuroevo.evaluate(seeker, **FEW)


def test_plain_eval_plays_the_worlds_baseline(capsys):
    assert main(["eval", "baseline:volley", "--episodes", "2"]) == 0
    assert "on each side against baseline:volley" in capsys.readouterr().out
    assert main(["eval", "baseline:volley", "--episodes", "2", "--side", "left"]) == 0
    assert "as left against baseline:volley" in capsys.readouterr().out


def test_plain_eval_is_the_mean_over_the_sides():
    seeker = dasher("seeker", gain=1, agents=3)
    sides = [neuroevo.compare(seeker, side=side, **FEW)[0].fitness for side in range(3)]
    assert not torch.allclose(sides[0], sides[1])
    assert torch.allclose(neuroevo.compare(seeker, **FEW)[0].fitness, torch.stack(sides).mean(0))


def test_with_roles_each_takes_every_role_and_is_compared_within_it():
    good, bad = hunters("good", chase=10, flee=1), hunters("bad", chase=0, flee=-1)
    [match] = neuroevo.compare(good, against=bad, **FEW)
    assert match.sides == ("hound", "fox")
    for column, role in enumerate(match.sides):
        [ours] = neuroevo.compare(good, against=bad, role=role, **FEW)
        [theirs] = neuroevo.compare(bad, against=good, role=role, **FEW)
        assert ours.sides == (role,)
        assert torch.equal(match.fitness[:, column], ours.fitness[:, 0])
        assert torch.equal(match.opponent_fitness[:, column], theirs.fitness[:, 0])
    assert match.results[:, 0].tolist() == [1] * 6


def test_subjects_that_are_compared_in_a_role_meet_the_first_ones_other_roles():
    first, second = hunters("first", chase=10, flee=1), hunters("second", chase=10, flee=-1)
    alone, beside = neuroevo.compare([first, second], role="hound", **FEW)
    assert torch.equal(alone.fitness, beside.fitness)
    assert beside.summary()["against"] == "first"
    assert list(alone.summary()["roles"]) == ["hound", "fox"]


def test_ablation_blinds_only_the_subject():
    ablation = neuroevo.ablate(hunters("both", chase=10, flee=1), role="hound", **FEW)
    assert list(ablation.without) == ["fox"]
    assert ablation.change("fox")["mean"] < -1
    seeker = dasher("seeker", gain=10)
    blind = neuroevo.ablate(seeker, against=seeker, side="far", **FEW).without["goal"]
    assert blind.metrics["last_at"].tolist() == pytest.approx([-0.1] * 6)
    assert blind.metrics["first_at"].min() > 0.29


def test_a_replay_is_the_game_that_eval_scores_and_names_the_sides(tmp_path):
    seeker, idler = dasher("runs/seeker", gain=10), dasher("runs/idler")
    [match] = neuroevo.compare(seeker, against=idler, **FEW)
    file = tmp_path / "match.gif"
    replay = neuroevo.replay(seeker, file, against=idler, side="far", episode=3, **EAGER)
    assert replay.fitness == pytest.approx(float(match.fitness[2, 1]))
    assert [shape.text for shape in replay.scene(0).shapes[-2:]] == ["far: seeker", "near: idler"]
    assert PIL.Image.open(file).height > 100


def test_the_command_prints_a_match(tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("seeker.pt", "idler.pt")]
    for file, gain in zip(files, (10, 0), strict=True):
        neuroevo.export(dasher("made", gain=gain), file)
    words = ["eval", files[0], "--against", files[1], "--episodes", "4", "engine=batched"]
    assert main(words) == 0
    table = capsys.readouterr().out
    assert "8 = 100.0% (51% to 100%)" in table
    assert "as near" in table
    assert main([*words, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sides"]["far"]["wins"] == 4


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (walker(), {"against": walker()}, "neither roles nor a genome for each agent"),
        (dasher("a"), {"against": hunters("b")}, "a cannot meet b: one plays env="),
        (dasher("a"), {"against": dasher("b"), "side": "faar"}, "Did you mean far?"),
        (dasher("a"), {"role": "fox"}, "a has no roles"),
        (dasher("a"), {"against": "champion:snake@3"}, "Only a run folder has generations"),
        (Tiring, {}, "Tiring is a policy without a world"),
        (walker(), {"side": 0}, "has no sides"),
        (hunters("a"), {"role": "foxx"}, "Did you mean fox?"),
        (hunters("a"), {"side": "fox"}, "--role chooses the side"),
    ],
)
def test_what_cannot_meet_is_refused(subject, options, message):
    with pytest.raises(UserError, match=message):
        neuroevo.evaluate(subject, **options, **FEW)
