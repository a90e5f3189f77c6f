"""Runs the manual's example, as the page gives it."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

from PIL import Image

import neuroevo
from neuroevo.cli import main

PAGE = (Path(__file__).parents[1] / "docs" / "your-own-world.md").read_text(encoding="utf-8")


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


def test_the_example_is_under_80_lines():
    assert len(first_block("python").splitlines()) < 80


def test_the_example_passes_its_checks_and_learns_on_the_fused_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rover.py").write_text(first_block("python"), encoding="utf-8")
    for line in first_block("sh").splitlines():
        program, *words = shlex.split(line)
        assert (program, main(words)) == ("neuroevo", 0), line
    status = json.loads(Path("runs/rover/status.json").read_text(encoding="utf-8"))
    assert status["engine"] == "fused"
    assert status["champion"]["score"]["test"]["fitness"]["mean"] > 5
    with Image.open("rover.gif") as replay:
        assert replay.n_frames > 1


def test_the_ported_loop_learns_on_the_fused_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, command = re.search(r"(?s)```python\n(# catch.py.*?)```.*?```sh\n(.*?)```", PAGE).groups()
    Path("catch.py").write_text(code, encoding="utf-8")
    assert main(shlex.split(command)[1:]) == 0
    status = json.loads(Path("runs/catch/status.json").read_text(encoding="utf-8"))
    assert status["engine"] == "fused"
    assert status["champion"]["score"]["test"]["fitness"]["mean"] > 12  # of the 17 that fall


def test_the_world_with_roles_trains_each_of_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, lines = re.search(r"(?s)```python\n(# penalty.py.*?)```.*?```sh\n(.*?)```", PAGE).groups()
    Path("penalty.py").write_text(code, encoding="utf-8")
    for line in lines.splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    for role in ("striker", "keeper"):
        trained = neuroevo.load("runs/penalty", role=role)
        idle = replace(trained, genome=0 * trained.genome)
        ours, theirs = neuroevo.compare([trained, idle])
        assert (ours.fitness - theirs.fitness).mean() > 0.05, role
