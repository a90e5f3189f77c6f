"""A recipe's GPU sizes: where they apply, and what overrules them."""

from pathlib import Path

import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.cli import main
from neuroevo.compiler import kernel
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.gpu_sizes import sizes_in
from neuroevo.config.layers import recipe, user_layer
from neuroevo.engines import TargetError
from neuroevo.engines.hardware import Engines
from neuroevo.runs import sizing
from neuroevo.runs.config import build_config
from neuroevo.search.memory import search_bytes
from neuroevo.store.folder import RunFolder
from tests.pretend_gpu import pretend_gpu

SHIPPED = Catalog()
WITH_SIZES = [name for name in SHIPPED.names("env") if sizes_in(recipe("env", name, SHIPPED))]
DARTS = f"""\
env:
  _target_: {Path(__file__).parents[1] / "toy_worlds.py"}:Darts
policy.hidden: []
search.population: 10
episodes: 2
validation.episodes: 4
gif: false
gpu_sizes:
  search: {{population: 45, parents: 3}}
  episodes: 3
"""
FILES = {
    "env/darts.yaml": DARTS,
    "env/few.yaml": "defaults: [darts, _self_]\nsearch:\n  population: 6\n",
    "env/none.yaml": "defaults: [darts, _self_]\ngpu_sizes: null\n",
    "env/chase.yaml": "defaults: [tag, _self_]\nroles.prey.search.population: 6\n",
    "experiment/plain.yaml": "defaults:\n  - override /env: darts\nseed: 3\n",
    "experiment/wide.yaml": "defaults: [plain, _self_]\ngpu_sizes.search.population: 1e2\n",
    "experiment/ga.yaml": "defaults: [wide, _self_]\nsearch: {elites: 1}\n",
    "experiment/snes.yaml": "defaults: [ga, _self_]\nsearch: snes\n",
    "experiment/small.yaml": "defaults: [wide, _self_]\nsearch.population: 4\n",
}


@pytest.fixture
def conf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (path := tmp_path / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return str(tmp_path / "conf")


@pytest.fixture
def fuses_on_a_gpu(monkeypatch):
    monkeypatch.setattr(sizing, "_on_gpu", lambda config, engines: True)


def sized(words, catalog=SHIPPED):
    user = user_layer(overrides.parse(words.split()), catalog)
    return sizing.compose_sized(user, catalog, Engines())


def sizes(config):
    return *(own.search.population for own in config.by_role.values()), config.run.episodes


def stored_sizes(folder):
    layer = RunFolder(Path(folder)).read_config()
    return layer["search"]["population"], layer["episodes"], layer["sized_for"]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("env=darts", (45, 3)),
        ("env=darts sized_for=cpu", (10, 2)),
        ("env=darts search.population=10", (10, 3)),
        ("env=darts episodes=7", (45, 7)),
        ("env=darts gpu_sizes.episodes=5", (45, 5)),
        ("env=darts search=pgpe", (40, 3)),
        ("env=darts search=xnes", (10, 2)),
        ("env=darts search=evotorch.algorithms:CMAES", (10, 2)),
        ("env=few", (6, 3)),
        ("env=none", (10, 2)),
        ("experiment=plain", (10, 2)),
        ("experiment=plain sized_for=gpu", (45, 3)),
        ("experiment=wide", (100, 2)),
        ("experiment=snes", (100, 2)),
        ("experiment=small", (4, 2)),
    ],
)
def test_what_the_user_sets_wins_and_the_rest_stays_valid(words, wanted, conf, fuses_on_a_gpu):
    assert sizes(sized(words, Catalog([conf]))) == wanted


@pytest.mark.parametrize(
    ("words", "parents"),
    [
        ("env=darts", 3),
        ("env=darts episodes=7", 3),
        ("env=darts search.parents=0.5", 0.5),
        ("env=darts search.population=45", None),
        ("env=few", None),
    ],
)
def test_other_settings_go_with_the_population(words, parents, conf, fuses_on_a_gpu):
    assert sized(words, Catalog([conf])).search.parents == parents


def test_a_setting_that_is_refused_is_named(conf, fuses_on_a_gpu):
    config = sized("env=darts gpu_sizes.search.parent=3", Catalog([conf]))
    assert "gpu_sizes is refused: search.parent " in config.notice


def test_a_role_keeps_its_own_population(conf, fuses_on_a_gpu):
    large, *_ = sizes(sized("env=tag"))
    for words in "env=chase", "env=tag roles.prey.search.population=6":
        assert sorted(sizes(sized(words, Catalog([conf])))[:2]) == [6, large]


@pytest.mark.parametrize("world", WITH_SIZES)
def test_a_shipped_recipe_takes_its_sizes_as_written_and_stores_them(world, fuses_on_a_gpu):
    config, written = sized(f"env={world}"), sizes_in(recipe("env", world, SHIPPED))
    assert config.search.population == written["search.population"]
    assert "refused" not in config.notice
    assert build_config(config.to_layer(), SHIPPED) == config


def test_champions_and_originals_keep_their_sizes(fuses_on_a_gpu):
    words = [f"experiment={name}" for name in SHIPPED.names("experiment")]
    chosen = {sized(f"{word} opponents=null").run.sized_for for word in words}
    assert chosen == {"cpu"}


@pytest.mark.parametrize(("search", "width"), [("pgpe", 200), ("cosyne", 60)])
def test_a_large_network_gets_fewer_genomes_in_whole_teams(search, width, fuses_on_a_gpu):
    full, config = (sized(f"env=bees search={search} policy.hidden=[{n}]") for n in (8, width))
    assert 288 < config.search.population < full.search.population
    assert config.search.population % 24 == 0
    assert search_bytes(config.search, config.policy.genes, 1) <= sizing.MAX_BYTES
    assert sized("env=bees policy.hidden=[4000]").search.population == 288


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("gpu_sizes=4096", "holds a search.population"),
        ("gpu_sizes.population=64", r"only episodes and search.\* settings, not population"),
        ("gpu_sizes.episodes=0", "gpu_sizes.episodes must be at least 1"),
        ("gpu_sizes.episodes=many", "gpu_sizes.episodes must be a whole number"),
        ("sized_for=cuda", "sized_for must be"),
    ],
)
def test_a_mistake_is_refused_on_any_device(word, message):
    with pytest.raises(UserError, match=message):
        sized(word)


def test_a_run_on_a_gpu_says_what_it_chose_and_resumes_so_on_a_cpu(conf, capsys):
    words = "--config-dir", conf, "env=darts", "stop.generations=2"
    with pretend_gpu():
        assert main(["train", *words, "out=run"]) == 0
    assert "Sized for a GPU: 45 genomes × 3 episodes" in capsys.readouterr().err
    resumed = neuroevo.resume("run", "stop.generations=4", progress=False)
    assert (resumed.status["device"], *stored_sizes("run")) == ("cpu", 45, 3, "gpu")
    whole = neuroevo.train(*words[2:3], "stop.generations=4", "sized_for=gpu", config_dir=conf)
    assert torch.equal(whole.genome, resumed.genome)
    with pytest.raises(UserError, match=r"Set search\.population"):
        neuroevo.resume("run", "sized_for=cpu")


def test_only_a_run_that_fuses_on_the_gpu_takes_them(conf, monkeypatch):
    catalog = Catalog([conf])
    assert sizes(sized("env=darts device=cpu", catalog)) == (10, 2)
    with pretend_gpu(), monkeypatch.context() as patch:
        assert sizes(sized("env=darts engine=batched", catalog)) == (10, 2)
        build = kernel._build

        def without_triton(name, *given):
            if name == "triton":
                raise TargetError("no Triton")
            return build(name, *given)

        patch.setattr(kernel, "_build", without_triton)
        assert sizes(sized("env=darts", catalog)) == (10, 2)


@pytest.mark.parametrize(
    ("word", "wanted"),
    [
        ("search.population=8,12", [(8, 3, "gpu"), (12, 3, "gpu")]),
        ("search=ga,xnes", [(10, 2, "cpu")] * 2),
        ("sized_for=cpu,gpu", [(10, 2, "cpu"), (45, 3, "gpu")]),
    ],
)
def test_a_sweep_compares_its_jobs_at_one_size_unless_that_is_swept(
    word, wanted, conf, fuses_on_a_gpu
):
    sweep = neuroevo.sweep("env=darts", "stop.generations=1", word, config_dir=conf)
    assert [stored_sizes(run.path) for run in sweep.runs] == wanted
