import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from envs_torch.snake import Snake
from neuroevo import UserError
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.runs.config import Stop, build_config, compose
from neuroevo.schema import build, plain
from neuroevo.search.pgpe import PGPE
from neuroevo.sweeps.plan import job_names

SHIPPED = Catalog()
TOYS = Path(__file__).parents[1] / "toy_worlds.py"
ENCODINGS = "utf-8-sig", "utf-16"  # as Notepad and PowerShell save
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
    original = config(word, "opponents=null")  # which may be runs that come before it
    assert build_config(original.to_layer(), SHIPPED) == original


@pytest.mark.parametrize("world", SHIPPED.names("env"))
@pytest.mark.parametrize("search", SHIPPED.names("search"))
def test_every_search_goes_with_every_world(world, search, monkeypatch):
    monkeypatch.setattr("neuroevo.runs.config.memory_of", lambda device: float("inf"))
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
        ("policy.hidden=[1e6]", "policy.hidden must list up to 64 sizes from 1 to 65536"),
        ("policy.hidden=[6e4,6e4]", "more than this machine has"),
        ("validation.finalists=1e4", "validation.finalists must be from 1 to 1000,"),
        ("episodes=1e7", "episodes must be from 1 to 1000000,"),
        pytest.param("seed=" + "9" * 400, "seed must be from 0 to 9223372036854775807", id="huge"),
        ("env=maze.py", "as in env=maze.py:MyClass"),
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


@pytest.mark.parametrize("key", ["episodes", "validation.episodes"])
def test_episodes_whose_first_states_cannot_fit_are_refused(key, monkeypatch):
    monkeypatch.setattr("neuroevo.runs.config.memory_of", lambda device: 2**32)
    words = "env.size=256", "search.population=2"
    with pytest.raises(UserError, match=rf"^{key}=100000 needs more memory") as caught:
        config(*words, f"{key}=1e5")
    most = int(str(caught.value).split()[-1].rstrip("."))
    assert 1000 < most < 2**32 / 256**2
    config(*words, f"{key}={most}")


def test_classes_of_one_name_from_two_files_stay_apart(tmp_path):
    for name, spread in (("a", 1.5), ("b", 2.5)):
        source = f"\n@dataclass(frozen=True)\nclass Mine(Darts):\n    spread: float = {spread}\n"
        (tmp_path / f"{name}.py").write_text(TOYS.read_text() + source)
    catalog = Catalog()
    worlds = [config(f"env={tmp_path / name}.py:Mine", catalog=catalog).world for name in "aba"]
    assert [world.spread for world in worlds] == [1.5, 2.5, 1.5]
    with pytest.raises(UserError, match=r"add env=moved\.py:Mine yourself"):
        catalog.find_class("env", "moved.py:Mine")


def test_a_world_file_imports_its_neighbours_without_changing_the_path(tmp_path):
    (tmp_path / "board_sizes.py").write_text("LARGE = 17")
    source = "import board_sizes\nfrom envs_torch.snake import Snake\nassert board_sizes.LARGE"
    (tmp_path / "mine.py").write_text(source)
    before = list(sys.path)
    assert config(f"env={tmp_path}/mine.py:Snake").world == Snake()
    assert sys.path == before


def test_job_names_are_distinct_plain_folder_names():
    jobs = [{"k": value} for value in (1, -1, [8, 8], "../a/b", "A", "a")]
    assert job_names(jobs, ["k"]) == ["k-1", "k--1", "k-8-8", "k-a-b", "k-A_5", "k-a_6"]


@pytest.mark.parametrize("options", [{}, *({"encoding": e, "newline": "\r\n"} for e in ENCODINGS)])
def test_a_config_dir_adds_a_world_and_experiments(tmp_path, options):
    files = {
        "env/darts.yaml": WORLD,
        "experiment/._wide.yaml": "\0\5 as macOS leaves on a memory stick",
        "experiment/wide.yaml": "defaults: [override /env: darts]\nenv: {spread: 5, label: é}",
        "experiment/wider.yaml": "defaults: [wide, _self_]\nseed: ${search.population}",
    }
    catalog = own_catalog(tmp_path, files, **options)
    assert set(catalog.names("experiment")) - set(SHIPPED.names("experiment")) == {"wide", "wider"}
    darts = config("env=darts", catalog=catalog)
    assert (darts.world.spread, darts.search, darts.run.stop) == (
        2,
        PGPE(10, sigma=0.7),
        Stop(generations=7, seconds=9),
    )
    wider = config("experiment=wider", "stop.fitness=0", catalog=catalog)
    assert (wider.world.spread, wider.world.label, wider.run.seed) == (5, "é", 10)
    assert (wider.search, wider.run.stop) == (darts.search, Stop(fitness=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env:\n\tsize: 3", r"mine.yaml, line 2: YAML takes no tab here"),
        ("seed: 1\nseed: 2", r"mine.yaml, line 2: .* duplicate key seed"),
        ("- seed: 1", r"mine.yaml must hold lines of `key: value`"),
        ("3", r"mine.yaml must hold lines of `key: value`"),
        ("# \0", r"mine.yaml is not UTF-8 text"),
        ("defaults: [mine]", r"Cannot read env.mine.yaml"),
        ("defaults: [snake]\nout: runs/a", "out= goes on the command line"),
        ("defaults: [snake]\nsearch:\n  mutation_rate: 0,05", "Write numbers as 0.05"),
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


def test_keys_in_a_file_may_be_dotted(tmp_path):
    files = {
        "env/small.yaml": "env._target_: envs_torch.snake.Snake\nenv.size: 7",
        "experiment/d'été 2.yaml": "env: small\nsearch.sigma: 0.3\nsearch: pgpe\nstop.fitness: 3",
    }
    found = config("experiment=d'été 2", catalog=own_catalog(tmp_path, files))
    assert (found.world.size, found.search.sigma, found.run.stop) == (7, 0.3, Stop(fitness=3))


def test_a_misplaced_or_misnamed_config_file_is_named(tmp_path):
    catalog = own_catalog(tmp_path, {"env/maze.yml": "", "env/snake.yaml": ""})
    with pytest.raises(UserError, match=r"Rename .*maze\.yml to maze\.yaml"):
        config("env=maze", catalog=catalog)
    with pytest.raises(UserError, match="env is no config folder"):
        Catalog([tmp_path / "env"])


@pytest.mark.parametrize("text", ["", "# to do\n", "{}"])
def test_an_empty_recipe_is_refused(tmp_path, text):
    with pytest.raises(UserError, match=r"mine\.yaml holds no settings"):
        config("experiment=mine", catalog=own_catalog(tmp_path, {"experiment/mine.yaml": text}))


def test_a_recipe_reads_as_its_overrides_do_whatever_the_case_of_its_ending(tmp_path):
    files = {
        "experiment/base.Yaml": "env.size: 010\nseed: 0019",
        "experiment/mine.YAML": "defaults: [base, _self_]\nstop.seconds: 1e2",
    }
    typed = config("env.size=010", "seed=0019", "stop.seconds=1e2")
    assert config("experiment=mine", catalog=own_catalog(tmp_path, files)) == typed
    assert (typed.world.size, typed.run.seed) == (10, 19)


def test_a_time_in_minutes_and_seconds_is_not_read_in_base_60(tmp_path):
    catalog = own_catalog(tmp_path, {"experiment/mine.yaml": "stop.generations: 1:30"})
    with pytest.raises(UserError, match="must be a whole number or null, not '1:30'"):
        config("experiment=mine", catalog=catalog)


def test_a_misnamed_file_is_not_passed_over_for_the_shipped_one(tmp_path):
    with pytest.raises(UserError, match=r"Rename .*snake\.yml to snake\.yaml"):
        config("env=snake", catalog=own_catalog(tmp_path, {"env/snake.yml": "episodes: 3"}))


def test_a_file_may_change_a_shipped_recipe_but_not_its_class(tmp_path):
    files = {"env/snake.yaml": "env: {_target_: envs_torch.snake.Snake, size: 5}"}
    catalog = own_catalog(tmp_path, files | {"env/bees.yaml": WORLD})
    assert config("env=snake", catalog=catalog).world == Snake(size=5)
    with pytest.raises(UserError, match=r"bees\.yaml gives a shipped name to another class"):
        config("env=bees", catalog=catalog)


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
    with pytest.raises(UserError, match=r"env.eye is a set"):
        plain(Head({1, 2}), "env")


@dataclass(frozen=True)
class Loose:
    gap: float = 100
    limit: float = None
    sizes: tuple[float, ...] = (1, 2)


def test_a_stored_default_comes_back_as_it_was_written():
    assert repr(build(Loose, plain(Loose()))) == repr(Loose())
    assert repr(build(Loose, {"gap": 120}).gap) == "120.0"
