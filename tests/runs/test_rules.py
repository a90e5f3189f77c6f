import os
import subprocess
import sys
from dataclasses import replace
from functools import reduce

import pytest
import torch

from envs_torch.city import City
from neuroevo.config.classes import import_class
from neuroevo.rules import code_digest, rules_digest

FILES = {
    "world.py": '''
from dataclasses import dataclass
from pathlib import Path
import torch
import maze_helpers
from maze_helpers import Base, penalty

HERE = Path(__file__).parent
PRIZES = {"coin": 1.0, "gem": 5.0}
WALLS = torch.tensor([1, 2, 3])
KINDS = {"north", "south", "east"}
CACHE = {}

def level(name):
    if name not in CACHE:
        CACHE[name] = (HERE / "levels" / "first.txt").read_text()
    return CACHE[name]

@dataclass(frozen=True)
class Maze(Base):
    """A maze."""

    size: int = 7
    layout: Path = HERE / "layout.csv"
    BONUS = 11

    def fitness(self, state):
        from maze_late import toll
        # the score
        prize = sum(PRIZES[kind] for kind in PRIZES) + len(level("a")) + len(KINDS)
        return prize - penalty(state) * maze_helpers.SPEED + WALLS.sum() + self.BONUS - toll

    def scene(self, state):
        return "red"

class Unused:
    LIMIT = 13
''',
    "maze_helpers.py": """
from tests.toy_worlds import Darts
SPEED = 17
def penalty(state, weight=0.25):
    return weight * 19
class Base(Darts):
    def done(self, state):
        return 23
""",
    "maze_late.py": "toll = 29\n",
    "levels/first.txt": "#..#\n#..#\n",
    "layout.csv": "31,37\n",
}


@pytest.fixture
def maze(tmp_path, monkeypatch):
    """Loads the files afresh from a new folder, with one text replaced by another."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (folder / "levels").mkdir(parents=True)
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (folder / name).write_bytes(text.replace(old, new).encode())
            sys.modules.pop(name.removesuffix(".py"), None)
        monkeypatch.syspath_prepend(folder)
        return import_class("env", "world.py:Maze", folder)()

    return load


def digests(world):
    return rules_digest(world), code_digest(world)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("prize - penalty", "prize + penalty"),
        ("5.0", "6.0"),
        ("[1, 2, 3]", "[1, 2, 4]"),
        ('"east"', '"east", "west"'),
        ("#..#", "#...#"),
        ("0.25", "0.5"),
        *((str(number), "99") for number in (11, 17, 19, 23, 29)),
    ],
)
def test_an_edit_to_code_constants_or_named_files_changes_both_digests(maze, old, new):
    before = digests(maze())
    assert not set(before) & set(digests(maze(old, new)))


@pytest.mark.parametrize(("old", "new"), [("int = 7", "int = 8"), ("31,37", "31,38")])
def test_a_setting_or_its_file_changes_the_rules_and_not_the_code(maze, old, new):
    (rules, code), (new_rules, new_code) = digests(maze()), digests(maze(old, new))
    assert rules != new_rules and code == new_code


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("# the score", "\n\n        # another comment"),
        ("A maze.", "A labyrinth."),
        ('"red"', '"blue"'),
        ("13", "99"),
    ],
)
def test_what_decides_no_score_changes_nothing(maze, old, new):
    assert digests(maze()) == digests(maze(old, new))


def test_playing_changes_nothing(maze):
    world = maze()
    before = digests(world)
    world.fitness(torch.zeros(()))
    assert digests(world) == before


def test_a_class_with_no_file_is_told_by_its_bytecode():
    def define(score):
        scope = {"__name__": "notebook"}
        source = f"class Mine(City):\n  def fitness(self, state): return state.health * {score}"
        exec(f"from envs_torch.city import City\n{source}", scope)
        return scope["Mine"]()

    assert digests(define(2)) == digests(define(2)) != digests(define(3))


def test_any_object_may_be_a_constant():
    def define(corner):
        class Touchy:
            def __getattr__(self, name):
                raise KeyError(name)

        path = reduce(lambda rest, _: [rest], range(5000), [torch.eye(2).mul(corner).to_sparse()])
        constants = Touchy(), path, {object(), object()}
        return type("Mine", (City,), {"fitness": lambda self, state: constants})()

    assert digests(define(2)) == digests(define(2)) != digests(define(3))


def test_another_process_gives_the_same(maze, tmp_path):
    here = digests(maze()), digests(City())
    assert rules_digest(replace(City(), health=60.0)) != here[1][0]
    program = (
        "from tests.runs.test_rules import *\n"
        "from pathlib import Path\n"
        f"world = import_class('env', 'world.py:Maze', Path({str(tmp_path / '0')!r}))()\n"
        "print((digests(world), digests(City())))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == str(here)
