"""No command runs code that a stored file names. The code here only leaves a marker."""

import shutil
import sys
from pathlib import Path

import pytest
from omegaconf import OmegaConf

import neuroevo
from neuroevo.cli import main
from neuroevo.viewer.server import Viewer
from tests.runs.helpers import edit

TINY = "search.population=8", "validation.episodes=2", "stop.generations=1", "gif=false"


class Pickled:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


def sections(folder):
    """Each asks for the code in another way."""
    file = folder / "stranger.py"
    return {
        "file": {"env": {"name": f"{file}:World"}},
        "module": {"policy": {"name": "stranger:Net"}},
        "target": {"policy": {"name": "mlp", "_target_": "stranger.Net"}},
        "nested target": {"env": {"name": "snake", "size": {"_target_": "stranger.World"}}},
        "config folder": {"env": {"name": "theirs"}, "config_dir": str(folder)},
        "gym": {"env": {"name": "gym", "id": "stranger:Theirs-v0"}},
        "interpolation": {"env": {"name": "snake", "size": "${marker:}"}},
    }


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    out = tmp_path_factory.mktemp("honest")
    return neuroevo.sweep(*TINY, "seed=0", out=out, progress=False).path


@pytest.fixture
def sweep(honest, tmp_path, monkeypatch):
    """It brings code and configs, and is the working directory and on Python's path too."""
    folder, marker = shutil.copytree(honest, tmp_path / "theirs"), tmp_path / "marker"
    (folder / "stranger.py").write_text(f"open({str(marker)!r}, 'w').close()\n")
    (folder / "env").mkdir()
    (folder / "env/theirs.yaml").write_text("env: {_target_: stranger.World}")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Viewer, "wait", Viewer.close)
    monkeypatch.setattr("webbrowser.open", lambda *_: True)
    OmegaConf.register_new_resolver("marker", lambda: marker.touch() or 10)
    yield folder
    OmegaConf.clear_resolver("marker")
    assert not marker.exists() and "stranger" not in sys.modules


def assert_every_command_refuses(capsys, reason):
    for words in (
        ["eval", "."],
        ["export", "run", "-o", "out.pt", "--top", "2"],
        ["replay", "run/best.pt", "-o", "out.gif"],
        ["watch", "run"],
        ["ablate", "run"],
        ["train", "init=run", *TINY],
        ["resume", "run", "stop.generations=2"],
        ["resume", ".", "stop.generations=2"],
    ):
        assert main(words) in (1, 2), words
        printed = capsys.readouterr().err
        assert any(word in printed for word in reason), (words, printed)


@pytest.mark.parametrize("way", sections(Path()))
def test_stored_settings_name_no_code(sweep, capsys, way):
    change = sections(sweep)[way]
    edit(sweep / "run/config.yaml", lambda config: config | change)
    edit(sweep / "run/best.pt", lambda best: best | change)
    edit(sweep / "run/checkpoint.pt", lambda old: old | {"config": old["config"] | change})
    reasons = "never run unasked", "_target_", "no env=theirs", "name no module", "${", "env.size"
    assert_every_command_refuses(capsys, reasons)


def test_stored_objects_are_never_built(sweep, capsys, tmp_path):
    for name in ("best.pt", "checkpoint.pt"):
        edit(sweep / "run" / name, lambda old: old | {"seed": Pickled(tmp_path / "marker")})
    with (sweep / "run/config.yaml").open("a") as file:
        file.write("theirs: !!python/module:stranger\n")
    assert_every_command_refuses(capsys, ("holds Python objects", "not determine a constructor"))


def test_a_sweeps_listing_names_no_code(sweep, capsys):
    code = {"env": {"name": "stranger:World"}, "hydra": {"launcher": {"_target_": "stranger.L"}}}
    values = {"run": {"seed": "${marker:}"}}
    edit(sweep / "sweep.yaml", lambda old: old | code | {"overrides": code, "values": values})
    assert main(["report", "."]) == 0
    assert main(["resume", "."]) == 2


@pytest.mark.parametrize("name", ["metrics.csv", "champions.bin", ".checkpoint.pt.partial"])
def test_a_link_leads_no_write_out_of_the_folder(sweep, tmp_path, name):
    link, mine = sweep / "run" / name, tmp_path / "mine"
    mine.write_bytes(before := link.read_bytes() if link.exists() else b"mine")
    link.unlink(missing_ok=True)
    link.symlink_to(mine)
    main(["resume", "run", "stop.generations=2"])
    assert mine.read_bytes() == before
