import math
from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_leaves

import neuroevo
from envs_torch.scene import Box, Disc, Scene
from neuroevo.engines import Engine
from neuroevo.policies.mlp import MLP
from neuroevo.rendering.flat import flat_scene
from neuroevo.rendering.replay import FUSED_BOOKMARK_STEPS
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import Trial
from neuroevo.viewer.chunks import ScenePacker
from neuroevo.viewer.session import Session
from neuroevo.viewer.watched import Choice
from tests.engines.moments import record
from tests.toy_worlds import Darts
from tests.viewer.helpers import EAGER, walker, watched_of


def played(watched, **choice):
    viewed = watched.subject_episode(Choice(**choice))
    viewed.run_on(math.inf)
    return viewed


def same(a, b):
    return all(map(torch.equal, tree_leaves(a), tree_leaves(b)))


def groups(chunk):
    pairs = zip(chunk["layout"], chunk["frames"][0]["values"], strict=True)
    return {(group["section"], group["title"]): values for group, values in pairs}


@pytest.mark.parametrize(
    ("engine", "steps"),
    [("batched", 9), ("fused", 2 * FUSED_BOOKMARK_STEPS), ("fused", FUSED_BOOKMARK_STEPS + 5)],
)
def test_seeking_gives_the_very_episode_that_was_scored(engine, steps):
    subject, settings = walker(steps=steps), {"engine": engine, "device": "cpu", "seed": 4}
    viewed = played(watched_of(subject, **settings), episode=3)
    scorer = Engine(subject.world, subject.policy, engine)
    moments = record(scorer, subject.genome, scorer.reset(Trial(episodes=3, seed=4).keys), 2)
    assert viewed.steps == steps
    assert all(same(viewed.moment(n), moments[n]) for n in torch.randperm(steps + 1).tolist())
    [scored] = neuroevo.compare([subject], episodes=3, **settings)
    assert viewed.extent()["fitness"] == pytest.approx(scored.fitness[2].item(), rel=1e-6)
    assert scored.fitness[2] != scored.fitness[1]


def test_episodes_take_the_fields_in_turn_and_a_place_fixes_one():
    dog = neuroevo.load("baseline:strombom", "env.field=[open,farm]", "env.evaluation_ticks=2")
    watched, [scored] = watched_of(dog), neuroevo.compare([dog], episodes=4, **EAGER)
    for episode, place in ((3, "open"), (4, "farm")):
        viewed = played(watched, episode=episode)
        assert watched.caption(Choice(), viewed)["place"] == place
        assert viewed.extent()["fitness"] == pytest.approx(scored.fitness[episode - 1].item())
    alone = neuroevo.evaluate(dog, "env.field=obstacle", episodes=1, **EAGER)["fitness"]["mean"]
    assert played(watched, place="obstacle").extent()["fitness"] == pytest.approx(alone)


def test_a_slow_engine_shows_an_episode_before_it_has_ended():
    viewed = watched_of(walker(steps=10**6)).subject_episode(Choice())
    viewed.run_on(0.01)
    assert 0 < viewed.steps < 10**6
    assert viewed.extent() == {"steps": viewed.steps, "ended": False, "fitness": None}


def test_the_bars_are_the_numbers_behind_the_next_step():
    viewed = played(watched_of(walker(steps=4)))
    now, after, shown = viewed.moment(2).state, viewed.moment(3).state, groups(viewed.chunk([2]))
    assert shown["inputs", "wind"] == [pytest.approx(now.wind.item(), abs=1e-3)]
    assert shown["hidden", "layer 1"] == [pytest.approx(now.wind.tanh().item(), abs=1e-3)]
    assert shown["outputs", ""] == [pytest.approx(4 * (after.x - now.x).item(), abs=1e-3)]
    assert shown["figures", ""] == [pytest.approx(now.x.item()), pytest.approx(now.wind), "NaN"]


def test_a_switch_means_what_it_means_to_ablate():
    subject = walker(steps=4)
    subject = replace(subject, genome=torch.tensor([0.3, 1.0, 0.2, 1.0, 0.0]))
    viewed = played(watched_of(subject), off=("wind",))
    ablation = neuroevo.ablate(subject, episodes=1, **EAGER)
    assert viewed.extent()["fitness"] == pytest.approx(ablation.without["wind"].fitness.item())
    assert viewed.extent()["fitness"] < ablation.intact.fitness.item()
    assert groups(viewed.chunk([0]))["hidden", "layer 1"] == [round(math.tanh(0.2), 3)]


def test_each_agent_has_thoughts_of_its_own():
    policy = MLP(Darts(players=3), hidden=())
    names = {"env": "tests.toy_worlds:Darts", "policy": "mlp"}
    viewed = played(watched_of(Subject("team", names, policy, torch.tensor([1.0, 0, 0, 1, 0, 0]))))
    for agent, target in enumerate(viewed.moment(0).state.target.tolist()):
        assert groups(viewed.chunk([0], agent))["outputs", ""] == pytest.approx(target, abs=6e-3)


def test_a_choice_by_index_lights_one_output():
    viewed = watched_of("baseline:cruise", env={"races": 1}).subject_episode(Choice())
    assert groups(viewed.chunk([0]))["outputs", ""] == [0, 1, 0, 0, 0, 0, 0, 0]  # light throttle


def test_the_figures_of_a_race_keep_up_with_its_picture():
    words = {"races": 2, "safety_car_chance": 0.5, "tracks": ["##########\n#S......F#\n##########"]}
    viewed = played(watched_of("baseline:cruise", env=words))
    final, seen = viewed.extent()["fitness"], set()
    for step in (1, 3, viewed.steps - 1, viewed.steps):
        chunk, state = viewed.chunk([step]), viewed.moment(step).state
        panel = dict(zip(chunk["layout"][0]["names"], groups(chunk)["figures", ""], strict=True))
        texts = [shape[1] for shape in chunk["shapes"] if shape[1]]
        season, race = (float(texts[texts.index(name) + 1]) for name in ("Season", "Race"))
        assert panel["season_time"] == -panel["fitness"] == pytest.approx(season, abs=0.051)
        assert panel[f"race_0{min(state.race + 1, 2)}_time"] == pytest.approx(race, abs=0.0051)
        assert (panel["race_02_time"] == "NaN") == (state.race == 0)
        assert panel["deployments"] >= state.safety_car.out
        seen.add(panel["fitness"])
    assert len(seen) == 4 and max(seen) < 0 and min(seen) == final


def test_a_person_meets_the_same_luck_as_the_subject():
    watched = watched_of(walker(steps=4))
    theirs, yours = played(watched, episode=2), watched.person_episode(Choice(episode=2))
    for keys in (["d"], ["d", "unknown"], [], ["a"], ["d"]):
        yours.move(keys)
    assert yours.extent() == {"steps": 4, "ended": True, "fitness": 0.25}
    assert all(yours.moment(n).state.wind == theirs.moment(n).state.wind for n in range(5))


def test_a_chunk_holds_a_shared_shape_once_and_keeps_the_order():
    ground, packer = Box((0, 0), (4, 2), color="#111111"), ScenePacker()
    balls = [Disc([x, torch.tensor(1.0)], 0.5, color="#ffffff", overlay="ball") for x in (1, 3)]
    first = packer.pack(flat_scene(Scene((4, 2), "#000000", [ground, balls[0]])))
    second = packer.pack(
        flat_scene(Scene((4, 2), "#000000", [balls[1], ground], agent_spots=[(math.inf, 1)]))
    )
    assert (first["runs"], second["runs"]) == ([0, 1], [2, 2, 0, 0])
    assert (second["size"], second["agents"]) == ([10000, 5000], [[None, 2500]])
    assert packer.tables() == {
        "images": {},
        "styles": [("box", "#111111", None), ("disc", "#ffffff", "ball")],
        "shapes": [
            [0, "", 0, 0, 10000, 5000, 0],
            [1, "", 2500, 2500, 1250],
            [1, "", 7500, 2500, 1250],
        ],
    }


def test_frames_that_are_read_at_once_are_those_read_one_by_one():
    viewed, steps = played(watched_of(walker(steps=300), engine="fused")), range(3, 301, 11)
    for step, frame in zip(steps, viewed.chunk(steps)["frames"], strict=True):
        [alone] = viewed.chunk([step])["frames"]
        for values, own in zip(frame["values"], alone["values"], strict=True):
            assert values == pytest.approx(own, abs=1e-3)


def test_overlays_are_known_before_the_episode_shows_them():
    described = watched_of("baseline:cruise", env={"races": 1}).describe(Choice())
    assert described["overlays"] == ["drs", "junction_memory", "safety_car", "target_speed"]
    assert "safety_car" not in {overlay for *_, overlay in described["poster"]["styles"]}


def test_the_viewer_opens_on_an_episode_that_lasts():
    session = Session(watched_of("champion:swingup-hard", engine="fused"))
    first, opened = (session.answer({"ask": "open", "lasting": on}) for on in (False, True))
    assert (first["episode"], opened["episode"]) == (1, 2) and first["steps"] < 100
