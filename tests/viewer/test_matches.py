"""Matches, roles and a person's game against a subject, on the server and in Chromium."""

import pytest

import neuroevo
from neuroevo.api.loading import Seats, watched_subjects
from neuroevo.viewer.watched import Choice
from tests.engines.sided_worlds import dasher, hunters
from tests.viewer.helpers import EAGER
from tests.viewer.test_page import browser, expect, page, press, pytestmark, watch  # noqa: F401


def panel(episode, agent):
    episode.run_on(60)
    chunk = episode.chunk([0], agent)
    groups = zip(chunk["layout"], chunk["frames"][0]["values"], strict=True)
    return {(group["section"], group["title"]): values for group, values in groups}


def test_each_agents_thinking_is_read_from_the_policy_that_plays_it():
    seats = Seats(against=dasher("slow", gain=1), side="far")
    watched = watched_subjects([dasher("quick", gain=10)], (), EAGER, None, (), seats)
    episode = watched.subject_episode(Choice())
    for agent, gain in enumerate((1, 10)):
        shown = panel(episode, agent)
        assert shown["inputs", "me"] == pytest.approx([-0.1 * agent])
        assert shown["outputs", ""] == pytest.approx([gain * shown["inputs", "goal"][0]], rel=0.01)
    assert panel(watched.subject_episode(Choice(off=("goal",))), 0)["outputs", ""] != [0]
    assert panel(watched.subject_episode(Choice(off=("goal",))), 1)["outputs", ""] == [0]


def test_many_steps_of_a_fused_match_read_as_single_ones_do():
    watched = watched_subjects([hunters("both")], (), {"device": "cpu"}, None, ())
    episode = watched.subject_episode(Choice())
    episode.run_on(60)
    together = episode.chunk([*range(10), *range(10)], 1)["frames"]
    assert together[17]["values"] == episode.chunk([7], 1)["frames"][0]["values"]


def test_agents_count_on_from_role_to_role():
    watched = watched_subjects([hunters("both")], (), EAGER, None, (), Seats(role="fox"))
    described = watched.describe(Choice())
    assert (described["ownAgents"], described["switches"]) == ([2], ["me", "hounds"])
    episode = watched.subject_episode(Choice())
    first, second, fox = (panel(episode, agent) for agent in range(3))
    offsets = [-first["inputs", "fox"][0], -second["inputs", "fox"][0]]
    assert fox["inputs", "hounds"] == offsets


def test_the_page_names_the_sides_of_a_match(page, watch, tmp_path):  # noqa: F811
    seeker, idler = dasher("seeker", gain=10), dasher("secret/idler")
    [match] = neuroevo.compare(seeker, against=idler, episodes=1, **EAGER)
    watch(seeker, against=idler, side="far", episode=1)
    expect(page.locator(".caption")).to_have_text("as far against idler as near")
    expect(page.locator(".result b")).to_contain_text(f"{float(match.fitness[0, 1]):.2f}"[:3])
    expect(page.get_by_role("switch")).to_have_count(2)
    press(page, "a")
    expect(page.locator(".caption")).to_contain_text("showing what near thinks")
    expect(page.get_by_role("switch")).to_have_count(0)
    neuroevo.replay(seeker, file := tmp_path / "match.html", against=idler, **EAGER)
    page.goto(file.as_uri())
    expect(page.locator(".caption")).to_have_text("as near against idler as far")
    assert "secret" not in file.read_text()


def play(page, key, turns):  # noqa: F811
    for step in range(1, turns + 1):
        press(page, key)
        expect(page.locator(".pane")).to_have_attribute("data-step", str(step))


def test_a_person_plays_against_a_subject_in_the_same_game(page, watch):  # noqa: F811
    watch(dasher("deserter", gain=-10), episode=1)
    page.get_by_role("button", name="Play it yourself").click()
    expect(page.locator(".banner")).to_contain_text("to start")
    expect(page.locator(".pane")).to_have_count(1)
    expect(page.locator(".caption")).to_have_text("as far against deserter")
    play(page, "ArrowRight", 12)
    expect(page.locator(".figures dd").nth(2)).to_have_text("-1.2")  # where the subject got to
    expect(page.locator(".figures dd").nth(3)).to_have_text("1.1")
    expect(page.locator(".banner")).to_contain_text("You win")
    press(page, "Escape")
    expect(page.locator(".caption")).to_have_text("as near against itself")


def test_a_person_takes_a_role(page, watch):  # noqa: F811
    watch(hunters("pack", flee=-1), episode=1)
    page.get_by_role("button", name="Play it yourself").click()
    expect(page.locator(".banner")).to_contain_text("to start")
    expect(page.locator(".caption")).to_have_text("as fox against pack")
    play(page, "Space", 15)
    expect(page.locator(".banner")).to_contain_text("Game over: fox 15, hound -")
