from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from envs_torch.snake import Snake
from neuroevo import UserError
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.config.schema import build, plain
from neuroevo.config.training import Stop, build_config, compose
from neuroevo.search.pgpe import PGPE
from neuroevo.sweeps.plan import job_names

SHIPPED = Catalog()
TOYS = Path(__file__).parents[1] / "toy_worlds.py"
WORLD = f"""\
# @package _global_
defaults:
  - override /search: pgpe
env:
  _target_: {TOYS}:Darts
  spread: 2
search:
  population: 1e1
  sigma: 0.7
stop:
  generations: 7
  seconds: 9
"""


def config(*words, catalog=SHIPPED):
    return compose(user_layer(overrides.parse(words), catalog), catalog)


def own_catalog(folder, files, **options):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, **{"encoding": "utf-8", **options})
    return Catalog([folder])


@pytest.mark.parametrize(
    "word", [f"{group}={name}" for group in ("env", "experiment") for name in SHIPPED.names(group)]
)
def test_every_shipped_recipe_is_valid_and_survives_being_stored(word):
    original = config(word)
    assert build_config(original.to_layer(), SHIPPED) == original


@pytest.mark.parametrize("world", SHIPPED.names("env"))
@pytest.mark.parametrize("search", SHIPPED.names("search"))
def test_every_search_goes_with_every_world(world, search, monkeypatch):
    monkeypatch.setattr("neuroevo.config.training.memory_of", lambda device: float("inf"))
    assert config(f"env={world}", f"search={search}").names["search"] == search


def test_another_search_inherits_only_the_population():
    assert config("experiment=snake-original", "search=pgpe").search == PGPE(population=500)
    assert config("experiment=snake-original", "search=ga").search.crossover == "weighted"


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_values_take_their_settings_types(prefix):
    words = "search.population=1e3", "policy.hidden=8", "env.meal_reward=3", "env.instincts=True"
    found = config(*(prefix + word for word in words))
    assert repr((found.search.population, found.policy.hidden)) == "(1000, (8,))"
    assert repr((found.world.meal_reward, found.world.instincts)) == "(3.0, True)"


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("search.mutaton_rate=0.1", "Did you mean search.mutation_rate?"),
        ("+search.mutaton_rate=0.1", "Did you mean search.mutation_rate?"),
        ("++env.sise=3", "Did you mean env.size?"),
        ("population=10", "Did you mean search.population?"),
        ("stop.generation=10", "Did you mean stop.generations?"),
        ("serch.population=10", "Did you mean search.population?"),
        ("env=snak", "Did you mean snake?"),
        ("experiment=none", "There is no experiment=none"),
        ("search.mutation_rate=5", "search.mutation_rate must be from 0 to 1, not 5"),
        ("search.mutation_rate=nan", "search.mutation_rate must be a number, not nan"),
        ("search.mutation_rate=0,05", "decimal comma"),
        ("search.population=2.5", "search.population must be a whole number, not 2.5"),
        ("search.population=true", "search.population must be a whole number"),
        ("search.population=1e9", "search.population must be from 2"),
        ("policy.hidden=[1e6,1e6]", "more than this machine has"),
        ("policy.hidden=[8,x]", "policy.hidden must be a whole number, not 'x'"),
        ("policy.hidden=[8", "Cannot read policy.hidden"),
        ("policy.hidden=8,8", "policy.hidden=[a,b]"),
        ("search.selection=best", "must be one of truncation, tournament"),
        ("env.size=1", "env.size must be from 2"),
        ("stop.seconds=-1", "stop.seconds must be at least 0"),
        ("episodes=0", "episodes must be from 1"),
        ("engine=fast", "engine must be one of auto, fused, batched"),
        ("device=gpu", "device must be auto, cpu, cuda"),
        ("device=cuda:99", "Use device=cpu"),
        ("env._target_=os.system", "env._target_ is not a setting"),
        ("env=missing.py:World", "Cannot import env=missing.py:World"),
        (f"env={TOYS}:Spot", "must be a dataclass that extends World"),
        ("seed=${nothing}", "seed: Interpolation key 'nothing' not found"),
        ("init=nowhere", "nowhere does not exist"),
        ("snake", "Write key=value"),
    ],
)
def test_a_mistake_names_its_key_and_the_fix(word, message):
    with pytest.raises(UserError) as caught:
        config(word)
    assert message in str(caught.value)


def test_a_search_without_a_mutation_rate_says_what_it_has():
    with pytest.raises(UserError, match=r"not a setting of search=pgpe.*search.sigma"):
        config("search=pgpe", "search.mutation_rate=0.1")


@pytest.mark.parametrize("path", ["my runs/a b", "runs/lr=0.1", "données/é", "C:\\a (1)", "a\\b"])
def test_paths_are_taken_as_typed(path):
    words = [f"{key}={path}" for key in ("out", "init", "env.map")]
    assert list(overrides.parse(words).values()) == [path] * 3


def test_sweeps_cover_each_combination():
    jobs, swept = overrides.parse_sweep(["a=range(0.1,0.4,0.1)", "b=[1],[2,3]", "out=x,y", "c=é"])
    assert swept == ["a", "b"]
    expected = [(a, b, "x,y", "é") for a in (0.1, 0.2, 0.3) for b in ([1], [2, 3])]
    assert [tuple(job.values()) for job in jobs] == expected
    with pytest.raises(UserError, match="from 1 to 10000 jobs"):
        overrides.parse_sweep(["seed=range(1000000000)"])


def test_job_names_are_distinct_plain_folder_names():
    jobs = [{"k": value} for value in (1, -1, [8, 8], "../a/b", "A", "a")]
    assert job_names(jobs, ["k"]) == ["k-1", "k--1", "k-8-8", "k-a-b", "k-A_5", "k-a_6"]


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_a_config_dir_adds_a_world_and_experiments(tmp_path, options):
    files = {
        "env/darts.yaml": WORLD,
        "experiment/wide.yaml": "defaults: [override /env: darts]\nenv: {spread: 5, label: é}",
        "experiment/wider.yaml": "defaults: [wide, _self_]\nseed: ${search.population}",
    }
    catalog = own_catalog(tmp_path, files, **options)
    darts = config("env=darts", catalog=catalog)
    assert (darts.world.spread, darts.search, darts.run.stop) == (
        2,
        PGPE(10, sigma=0.7),
        Stop(7, 9),
    )
    wider = config("experiment=wider", "stop.fitness=0", catalog=catalog)
    assert (wider.world.spread, wider.world.label, wider.run.seed) == (5, "é", 10)
    assert (wider.search, wider.run.stop) == (darts.search, Stop(fitness=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env:\n\tsize: 3", r"Cannot read env.mine.yaml.*line 2"),
        ("defaults: [override /search: nope]", "search/nope"),
        ("episodes: 3", "must name its class in env._target_"),
        ("env: {_target_: envs_torch.snake.Snake}\nepisods: 3", "Did you mean episodes"),
        ("env: {_target_: broken.py:World}", "ZeroDivisionError at line 2"),
    ],
)
def test_a_broken_config_file_is_named(tmp_path, text, message):
    catalog = own_catalog(tmp_path, {"env/mine.yaml": text, "env/broken.py": "\n1 / 0"})
    with pytest.raises(UserError, match=message):
        config("env=mine", catalog=catalog)


def test_a_setting_cannot_take_the_place_of_a_parts_name():
    @dataclass(frozen=True)
    class Named(Snake):
        name: str = "wind"

    with pytest.raises(UserError, match=r"env\.name is reserved"):
        user_layer({"env": Named}, SHIPPED)


def test_nested_settings_keep_the_rest_of_their_default():
    @dataclass(frozen=True)
    class Eye:
        rays: int
        reach: float = 1.0

    @dataclass(frozen=True)
    class Head:
        eye: Eye = Eye(8, 5.0)
        fields: str | tuple[str, ...] = "open"
        scales: dict[str, float] | None = None

    head = build(Head, {"eye": {"rays": 3}, "fields": ["a", "b"], "scales": {"x": 1}})
    assert repr(head) == repr(Head(Eye(3, 5.0), ("a", "b"), {"x": 1.0}))
    assert build(Head, plain(head)) == head
    with pytest.raises(UserError, match=r"env.eye is a Tensor"):
        plain(Head(torch.zeros(2)), "env")
