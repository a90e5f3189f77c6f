"""The page in real headless Chromium."""

import os
import re
import shutil
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

import neuroevo
from envs_torch.bees import Bees
from envs_torch.city.rules import SHIPPED_MAP
from envs_torch.snake import Snake
from neuroevo.store.folder import RunFolder
from neuroevo.viewer.watched import WatchedSubjects
from tests.viewer.chromium import MISSING, find_browser, headless_browser
from tests.viewer.helpers import EAGER, MARKUP, PIXEL_IS, Walk, train_walkers, untrained, walker

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
pytestmark = pytest.mark.skipif(not find_browser(), reason=MISSING)
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with headless_browser() as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails the test if the console shows an error."""
    page, errors = browser.new_page(viewport={"width": 900, "height": 640}), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def watch(page):
    with ExitStack() as stack:

        def start(subject, *overrides, **options):
            viewer = neuroevo.watch(subject, *overrides, browser=False, **EAGER, **options)
            page.goto(stack.enter_context(viewer).url)
            expect(page.locator(".pane[data-step]").first).to_be_visible()
            return viewer

        yield start


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_step(page, step, pane=0):
    expect(page.locator(".pane").nth(pane)).to_have_attribute("data-step", str(step))


def expect_pixel(page, x, y, color):
    """At a point of the walk's field."""
    for _ in range(1200):
        if page.evaluate(PIXEL_IS, [x / 100, y / 50, color]):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"({x}, {y}) never became {color}")


def expect_result(page, fitness, pane=0):
    result = page.locator(".pane").nth(pane).locator(".result b")
    expect(result).to_have_text(f"{fitness:.4g}")


def score(subject, *overrides, episode=1, **options):
    [scored] = neuroevo.compare([subject], *overrides, episodes=episode, **EAGER, **options)
    return scored.fitness[-1].item()


def expect_nothing_on_show(page):
    expect(page.locator(".result")).to_be_hidden()
    expect(page.locator(".figures dd")).to_have_text(["–"] * 3)
    assert page.evaluate('document.querySelector(".picture canvas").width') == 0


def test_it_draws_every_shape_and_follows_the_keys_and_the_mouse(page, watch):
    watch(walker())
    expect_result(page, score(walker()))
    press(page, "End")
    expect_step(page, 40)
    expect_pixel(page, 10 + 80 * score(walker()), 40, [255, 0, 0])
    expect_pixel(page, 10, 5, [0, 0, 255])
    expect_pixel(page, 85, 20, [255, 0, 255])
    expect_pixel(page, 40, 5, [255, 255, 0])
    expect_pixel(page, 75, 5, [0, 255, 255])
    expect_pixel(page, 45, 40, [0, 128, 0])  # the trail, through frames that were never on show

    press(page, "2")
    expect_pixel(page, 75, 5, [0, 0, 0])
    page.get_by_role("button", name="trail").click()
    expect_pixel(page, 45, 40, [0, 0, 0])
    for keys, step in ((",,", 38), (".", 39), ("j", 37), (["Home", "l"], 2)):
        press(page, *keys)
        expect_step(page, step)
    page.locator("#scrubber").click()
    expect_step(page, 20)
    press(page, "ArrowUp", "ArrowUp", "ArrowDown", "Space")
    expect(page.locator("#speed")).to_have_text("2×")
    expect_step(page, 40)

    press(page, "n", "n", "b")
    expect_result(page, score(walker(), episode=2))
    page.get_by_role("switch", name="wind").click()
    expect_result(page, 0)
    press(page, "t", "?")
    expect(page.locator(".inspector")).to_be_hidden()
    expect(page.locator("#help")).to_contain_text("Play or pause")


def test_generations_compare_and_the_chart_follows_the_run(page, watch, tmp_path):
    train_walkers(tmp_path, 2)
    watch(tmp_path, env=Walk)
    expect(page.locator("#run-state")).to_have_text("2 generations, finished")
    press(page, "c")
    expect_result(page, score(tmp_path, env=Walk, generation=1), pane=1)
    expect_result(page, score(tmp_path, env=Walk), pane=0)
    neuroevo.resume(tmp_path, "stop.generations=5", env=Walk, progress=False)
    expect(page.locator("#run-state")).to_have_text("5 generations, finished")
    press(page, "Shift+ArrowRight", "ArrowLeft")  # on to the champion, then back to the last
    expect(page.locator(".generation").nth(1)).to_have_value("5")
    expect_result(page, score(tmp_path, env=Walk, generation=5), pane=1)
    page.locator("#chart canvas").click()
    expect(page.locator(".generation").nth(1)).to_have_value("3")


def test_a_run_that_keeps_only_some_generations_names_the_one_that_plays(
    page, watch, tmp_path, monkeypatch
):
    monkeypatch.setattr("neuroevo.store.logs.MAX_CHAMPIONS_BYTES", 0)
    run, box = train_walkers(tmp_path / "run", 10), page.locator(".generation")
    watch(run, env=Walk, generation=4)
    expect(box).to_have_value("3")
    press(page, "ArrowRight")
    expect(box).to_have_value("5")
    box.fill("8")
    press(page, "Enter")
    expect(box).to_have_value("7")
    expect_result(page, score(run, env=Walk, generation=7))
    neuroevo.replay(run, tmp_path / "run.html", env=Walk, generation=2, **EAGER)
    page.goto((tmp_path / "run.html").as_uri())
    expect(box).to_have_value("1")
    press(page, "ArrowRight")
    expect(box).to_have_value("3")


def test_no_figure_outlives_its_label(page, watch, monkeypatch):
    watch(walker(steps=4))
    expect_result(page, score(walker(steps=4)))
    gate, prepare = threading.Semaphore(0), WatchedSubjects.subject_episode

    def slowly(watched, choice):
        gate.acquire(timeout=60)
        if choice.episode == 2 and choice.off:
            raise neuroevo.UserError("The wind is needed.")
        return prepare(watched, choice)

    monkeypatch.setattr(WatchedSubjects, "subject_episode", slowly)
    page.get_by_role("switch", name="wind").click()
    expect(page.locator(".banner")).to_contain_text("Preparing")
    expect(page.locator(".caption")).to_have_text("without wind")
    expect_nothing_on_show(page)
    press(page, "n")
    gate.release()  # episode 1 arrives, under the label of episode 2
    page.wait_for_timeout(300)
    expect_nothing_on_show(page)
    gate.release(2)
    expect(page.locator(".banner")).to_contain_text("The wind is needed.")
    expect_nothing_on_show(page)
    page.get_by_role("switch", name="wind").click()
    expect_result(page, score(walker(steps=4), episode=2))


def test_the_page_says_whether_two_scores_compare(page, watch):
    others = replace(walker(steps=2, prize=7), label="rich"), walker(steps=2, word="gale")
    towns = [neuroevo.load("baseline:shortest", f"env.nodes={nodes}") for nodes in (4, 9)]
    watch([walker(steps=2), *others, *towns])
    note, menus = page.locator("#comparison"), page.locator(".subject")
    expect(note).to_have_text("rich plays under the settings of walker: env.prize=1.0.")
    expect_result(page, score(walker(steps=2)), pane=1)
    menus.nth(1).select_option("2")
    expect(note).to_contain_text("Each policy needs its own env.word (wind and gale). Both start")
    menus.nth(1).select_option("3")
    expect(note).to_have_text("These are different worlds, so the scores do not compare.")
    menus.nth(0).select_option("4")
    expect(note).to_contain_text("different episodes, so the scores do not compare. Each policy")


def test_a_game_is_against_the_chosen_side(page, watch):
    watch([walker(steps=2), untrained("tests.viewer.helpers:Walk", Walk(steps=2))])
    press(page, "x", "y")
    expect(page.locator(".pane h2").first).to_have_text("You")
    expect(page.locator(".subject").nth(1)).to_have_value("1")
    expect_result(page, 0, pane=1)
    press(page, "Escape")
    expect(page.locator(".pane.active .subject")).to_have_value("1")


def test_a_killed_run_is_told_and_a_restart_takes_the_new_champion(page, watch, tmp_path):
    folder = RunFolder(train_walkers(tmp_path, 1).path)
    folder.write_status(folder.read_status() | {"state": "running"})
    for file in folder.status, folder.metrics:
        os.utime(file, (file.stat().st_mtime - 7300,) * 2)
    watch(tmp_path, env=Walk)
    expect(page.locator("#run-state")).to_contain_text("stopped or stalled: no progress for 2 h")
    expect_result(page, old := score(tmp_path, env=Walk))
    press(page, "End")
    neuroevo.resume(tmp_path, "stop.generations=12", env=Walk, progress=False)
    expect(page.locator(".caption")).to_have_text("from generation 1 · a newer one is saved")
    press(page, "Home")
    expect_result(page, new := score(tmp_path, env=Walk))
    assert f"{new:.4g}" != f"{old:.4g}"


def test_a_played_move_changes_the_game_of_snake(page, watch):
    watch(untrained("snake", Snake(size=4, meal_reward=0)))  # it goes right, and crashes on step 2
    page.get_by_role("button", name="Play it yourself").click()
    expect(page.locator(".banner").first).to_contain_text("to start")
    press(page, "ArrowUp")
    expect(page.locator(".banner").first).to_contain_text("You win: 0.03 against 0.02")
    press(page, "Enter")
    expect_step(page, 0)
    press(page, "ArrowDown")
    expect(page.locator(".banner").first).to_contain_text("A draw")
    press(page, "Escape")
    expect(page.locator(".pane")).to_have_count(1)


def test_a_held_key_counts_on_every_step(page, watch):
    watch(walker(steps=8))
    press(page, "y")
    page.keyboard.down("d")
    expect(page.locator(".banner").first).to_contain_text("You win: 1 against")


def test_the_race_waits_for_each_key(page, watch):
    watch("baseline:cruise", "env.races=1")
    press(page, "y", "w", "s")
    expect_step(page, 2)
    page.wait_for_timeout(300)
    expect_step(page, 2)
    expect_step(page, 2, pane=1)


def test_a_field_can_be_chosen(page, watch):
    watch("baseline:strombom", "env.evaluation_ticks=2")
    page.locator("#place").select_option("farm")
    expect(page.locator(".caption")).to_have_text("farm")
    expect_result(page, score("baseline:strombom", "env.evaluation_ticks=2", "env.field=farm"))


def test_a_key_chooses_the_next_bee(page, watch):
    watch(untrained("bees", Bees(longest_day=2)))
    expect_result(page, 0)
    press(page, "a")
    expect(page.locator(".inputs h3")).to_have_text("Inputs of agent 2")


def test_a_key_reloads_the_map_and_a_bad_map_keeps_the_old(page, watch, tmp_path):
    town = tmp_path / "town.txt"
    shutil.copy(SHIPPED_MAP, town)
    watch("baseline:shortest", env={"map": town})
    town.write_text("node a 0 0\nnode b 9 0\nroad a c\n")
    press(page, "r")
    expect(page.locator("#notice")).to_contain_text("line 3")
    expect_result(page, score("baseline:shortest"))
    town.write_text("node a 0 0\nnode b 9 0\nroad a b\nstart a\ngoal b\n")
    press(page, "r")
    expect_result(page, 100)
    expect(page.locator("#notice")).to_be_hidden()


def test_names_stay_text(page, watch):
    watch([walker(steps=2, word=MARKUP), replace(walker(steps=2), label="<b>other</b>")])
    for place in (".subject", ".inspector .title", ".figures dt", "#overlays button"):
        expect(page.locator(place).filter(has_text=MARKUP).first).to_be_visible()
    assert page.locator("img").count() == 0


def test_a_fault_in_a_scene_and_a_stopped_server_are_told(page, watch):
    viewer = watch(walker(broken=True))
    expect(page.locator("#notice")).to_have_text("RuntimeError: the easel fell over")
    press(page, "End")
    expect(page.locator(".banner")).to_have_text("This step cannot be shown.")
    expect(page.locator(".pane[data-step]")).to_have_count(0)
    viewer.close()
    expect(page.locator("#notice")).to_contain_text("has stopped")
    press(page, "n")
    expect(page.locator(".banner")).to_contain_text("has stopped")


def test_the_offline_file_needs_no_network(page, tmp_path):
    file, requests = tmp_path / "walk.html", []
    subject = walker(steps=401, word=MARKUP)
    replay = neuroevo.replay(subject, file, picture={"frames": 202, "hide": [MARKUP]}, **EAGER)
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto(file.as_uri())
    expect_result(page, replay.fitness)
    press(page, "End")
    expect_pixel(page, 10 + 80 * replay.fitness, 40, [255, 0, 0])
    expect_pixel(page, 85, 20, [255, 0, 255])
    expect_pixel(page, 25, 40, [0, 128, 0])
    expect_pixel(page, 75, 5, [0, 0, 0])
    press(page, ",", ",")
    expect_step(page, 398)
    expect(page.get_by_role("button", name="Play it yourself")).to_be_hidden()
    assert set(requests) <= {"file", "data"}


def test_the_offline_file_of_a_run_compares_generations(page, tmp_path):
    run = train_walkers(tmp_path / "run", 2)
    neuroevo.replay(run, tmp_path / "run.html", env=Walk, **EAGER)
    page.goto((tmp_path / "run.html").as_uri())
    expect_result(page, score(run, env=Walk))
    press(page, "c", "ArrowRight")
    expect(page.locator(".generation").nth(1)).to_have_value("2")
    expect_result(page, score(run, env=Walk, generation=2), pane=1)


def test_a_population_tours_its_generations_and_opens_a_genome(page, watch, tmp_path):
    run, box = train_walkers(tmp_path / "run", 2), page.locator(".generation")
    watch(run, env=Walk, population=True, layout="overlay")
    expect(box).to_have_value("2")
    neuroevo.resume(run, "stop.generations=3", env=Walk, progress=False)
    expect(box).to_have_value("3")
    expect(page.locator(".caption")).to_contain_text("8 of 8 playing")
    best = page.locator(".result b").inner_text()
    press(page, "End", "a")
    expect(page.locator(".caption")).to_contain_text("of 8 in training")
    expect_step(page, 6)
    expect(page.locator(".result")).to_have_text(f"final fitness {best}")
    expect(page.locator(".outputs")).to_contain_text("stride")
    press(page, "Escape")
    expect(page.locator(".result")).to_have_text(f"best fitness {best}")

    neuroevo.replay(run, tmp_path / "run.html", env=Walk, population=True, **EAGER)
    page.goto((tmp_path / "run.html").as_uri())
    expect(box).to_have_value("3")
    expect(page.locator(".result")).to_have_text(f"best fitness {best}")
    expect(box).to_have_value("1")


def test_a_reload_returns_to_what_was_on_show(page, watch):
    viewer = watch(walker())
    press(page, "n")
    page.get_by_role("switch", name="self").click()
    expect_result(page, score(walker(), episode=2))
    press(page, "End", ",", "ArrowUp", "2")
    expect(page).to_have_url(re.compile("step=39.*hide=wind"))
    page.reload()
    expect_step(page, 39)
    expect_result(page, score(walker(), episode=2))
    expect(page.locator("#speed")).to_have_text("2×")
    expect(page.locator(".caption")).to_have_text("without self")
    expect_pixel(page, 75, 5, [0, 0, 0])
    page.goto(f"{viewer.url}#episode=x&step=-1&speed=3&subject=7&generation=2&population")
    expect_result(page, score(walker()))


def test_the_keyboard_keeps_its_place(page, watch):
    watch(walker(steps=400))
    for control, keys in ("#episode", ["ArrowUp"]), ("[name=wind]", ["Space"]):
        page.locator(control).focus()
        press(page, *keys)
    expect_result(page, 0)
    expect(page.locator("[name=wind]")).to_be_focused()
    page.locator("#episode").focus()
    press(page, "ArrowUp", "n")
    expect(page.locator("#episode")).to_have_value("4")
    expect(page.locator("#episode")).to_be_focused()

    page.locator("[data-command=join]").focus()
    press(page, "Enter")
    expect(page.locator(".banner").first).to_contain_text("to start")
    press(page, "d", "Space")
    expect(page.locator(".banner").first).to_have_text("Paused")
    press(page, "d", "?")
    expect(page.locator("#game-keys")).to_contain_text("right")
    expect(page.locator(".banner").first).to_have_text("Paused")
    press(page, "Escape", "Escape")
    expect(page.locator("[data-command=join]")).to_be_focused()


def test_a_closed_menu_hands_the_keys_back(page, watch):
    watch([walker(), walker(prize=2)])
    page.locator(".subject").first.dispatch_event("pointerdown")
    page.locator(".subject").first.focus()
    press(page, "ArrowUp")
    expect(page.locator("#speed")).to_have_text("2×")


def test_generations_end_at_the_first_and_comparing_twice_changes_nothing(page, watch, tmp_path):
    run, box = train_walkers(tmp_path / "run", 30), page.locator(".generation")
    watch(run, env=Walk)
    press(page, "c", "c")
    expect(box).to_have_value("")
    press(page, *["Shift+ArrowLeft"] * 4)
    expect(box).to_have_value("1")

    neuroevo.replay(run, tmp_path / "run.html", env=Walk, generation=3, **EAGER)
    page.goto((tmp_path / "run.html").as_uri())
    chart = page.locator("#chart canvas")
    chart.click(position={"x": 600, "y": 20})
    expect(chart).to_have_attribute("title", f"Watch generation {box.input_value()}")
    press(page, "Shift+ArrowRight")
    expect(box).to_have_value("")
    expect_result(page, score(run, env=Walk))


@pytest.mark.parametrize("width", [380, 800])
def test_a_narrow_pair_shows_its_names_scores_and_controls(page, watch, width):
    page.set_viewport_size({"width": width, "height": 560})
    folder = "experiments/with a long name/and another/"
    watch([replace(walker(steps=2), label=f"{folder}2027-01-04_snake_{n}") for n in (1, 2)])
    page.get_by_role("switch", name="wind").first.click()
    expect_result(page, 0)
    expect(page.locator(".subject").first).to_have_text("2027-01-04_snake_12027-01-04_snake_2")
    page.evaluate("scrollTo(0, 0)")
    for part in ".subject", ".result", ".caption", "[data-command=play]":
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
        assert page.locator(part).first.evaluate("it => it.scrollWidth <= it.clientWidth + 1")
