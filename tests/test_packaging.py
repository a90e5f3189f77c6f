"""What scripts/check_install.py cannot see while it borrows this environment's packages."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
OURS = {"neuroevo", "envs_torch", "hydra_plugins"}
USERS_EXTRAS = "onnx", "video", "joblib", "submitit", "optuna"  # check_install.py does without
WITH_TORCH = {"triton"}  # a CUDA build brings it, and only the CUDA target imports it


def imported_packages():
    for file in (file for package in OURS for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_package_is_a_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][name] for name in USERS_EXTRAS)
    lines = [line for group in (project["dependencies"], *extras) for line in group]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    providers = packages_distributions()
    foreign = set(imported_packages()) - OURS - WITH_TORCH - sys.stdlib_module_names
    assert "torch" in foreign
    assert not [n for n in foreign if declared.isdisjoint(map(canonicalize_name, providers[n]))]


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "my clone/scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path / "my clone")
    return tmp_path / "my clone"


@pytest.mark.parametrize(("system", "programs"), [("linux-gnu", "bin"), ("msys", "Scripts")])
def test_the_scripts_install_once_and_find_the_venvs_programs(system, programs, clone):
    (folder := clone / ".venv" / programs).mkdir(parents=True)
    for name in ("pip", "python", "neuroevo"):
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (folder / name).chmod(0o755)
    command, environment = [clone / "scripts/run", "list"], os.environ | {"OSTYPE": system}
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2)
    )
    assert "python -m pip install" in first.stderr and not second.stderr
    assert first.stdout == second.stdout == "neuroevo list\n"


def test_the_scripts_refuse_an_old_python_before_making_a_venv(clone, tmp_path):
    python = tmp_path / "python3.10"
    pretend = "import sys; sys.version_info = (3, 10, 12)"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$1" "{pretend}; $2"\n')
    python.chmod(0o755)
    environment = os.environ | {"PYTHON": str(python)}
    done = subprocess.run([clone / "scripts/run"], env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "needs Python 3.11 to 3.14" in done.stderr
    assert not (clone / ".venv").exists()


def test_searches_load_on_a_torch_without_jit_script_and_leave_it_so():
    program = """
import torch
vars(torch.jit).pop("script", None)
from neuroevo.search.pgpe import PGPE
from evotorch.tools.misc import rowwise_sum
assert rowwise_sum(torch.ones(3, 2)).tolist() == [3, 3]
assert not hasattr(torch.jit, "script")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_pinned_versions_lie_within_the_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    extras = project["optional-dependencies"].values()
    needs = [Requirement(line) for group in (project["dependencies"], *extras) for line in group]
    assert not [str(n) for n in needs if n.name in pins and pins[n.name] not in n.specifier]
    bounded = {n.name for n in needs if any(s.operator in ("<", "<=", "==") for s in n.specifier)}
    assert bounded >= {"torch", "triton", "evotorch", "hydra-core", "llvmlite", "tensorboard"}
