"""The page in real headless Firefox."""

import pytest

import neuroevo
from tests.viewer.firefox import PROGRAM, headless_firefox
from tests.viewer.helpers import EAGER, PIXEL_IS, Walk, train_walkers, walker

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs Firefox")

STEP = 'document.querySelector(".pane").dataset.step'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with headless_firefox(tmp_path_factory.mktemp("profile")) as firefox:
        yield firefox


@pytest.fixture
def firefox(running):
    yield running
    assert not running.errors


def has(selector, text):
    return f'document.querySelector("{selector}").innerText.includes("{text}")'


def expect_the_end_of_the_walk(firefox, fitness):
    firefox.expect(has(".result", f"{fitness:.4g}"))
    firefox.press("End")
    firefox.expect(STEP, "40")
    colors = {(10, 5): "0,0,255", (40, 5): "255,255,0", (75, 5): "0,255,255", (45, 40): "0,128,0"}
    colors |= {(85, 20): "255,0,255", (10 + 80 * fitness, 40): "255,0,0"}
    for (x, y), color in colors.items():
        firefox.expect(f"({PIXEL_IS})([{x / 100}, {y / 50}, [{color}]])")


def test_it_draws_every_shape_live_and_offline_and_a_person_can_play(firefox, tmp_path):
    fitness = neuroevo.replay(walker(), file := tmp_path / "walk.html", **EAGER).fitness
    firefox.goto(file.as_uri())
    expect_the_end_of_the_walk(firefox, fitness)
    with neuroevo.watch(walker(), browser=False, **EAGER) as viewer:
        firefox.goto(viewer.url)
        expect_the_end_of_the_walk(firefox, fitness)
        firefox.expect('location.hash.includes("step=40")')
        firefox.reload()
        firefox.expect(STEP, "40")
        firefox.evaluate('document.querySelector("[data-command=join]").focus()')
        firefox.press("Enter")
        firefox.expect(has(".banner", "to start"))
        firefox.press("d", "Space")
        firefox.expect(has(".banner", "Paused"))


def test_a_click_on_a_tile_opens_its_genome(firefox, tmp_path):
    run = train_walkers(tmp_path, 2)
    options = {"population": True, "layout": "tiles", "generation": 2, "browser": False}
    with neuroevo.watch(run, env=Walk, **options, **EAGER) as viewer:
        firefox.goto(viewer.url)
        firefox.expect(has(".caption", "8 of 8 playing"))
        firefox.expect(f"{STEP} > 0")
        box = 'document.querySelector(".picture canvas").getBoundingClientRect()'
        firefox.click(firefox.evaluate(f"{box}.left + 20"), firefox.evaluate(f"{box}.top + 20"))
        firefox.expect(has(".caption", "ranked 1 of 8"))
        firefox.expect(has(".inspector", "stride"))
