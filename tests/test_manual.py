"""Runs the manual's commands and Python examples, page by page, with training cut short."""

import re
import shlex
import shutil
import sys
import tomllib
import webbrowser
from importlib.resources import files
from pathlib import Path

import pytest

from neuroevo.cli import main
from neuroevo.engines.hardware import Engines
from neuroevo.runs.training import Training
from neuroevo.viewer.server import Viewer

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Two pages run at full length in tests of their own, and the changelog shows old commands too.
RUNNABLE = [
    name
    for name, text in PAGES.items()
    if BLOCK.search(text) and not re.search("own-world|other-libraries|CHANGELOG", name)
]
FILE_NAME = re.compile(r"# (\S+\.(?:py|yaml))\n")
SMALLER = {
    r"((?:neuroevo|scripts/run) train)": r"\1 gif=false validation.episodes=4",
    r"(neuroevo ablate \S+)": r"\1 --episodes 4",
    r"(neuroevo replay)": r"\1 --frames 5",
    r"--episodes \d+": "--episodes 4",
    r"--port \d+": "--port 0",
    r"n_jobs=\d+": "n_jobs=1",  # which stays in this process
    r"(experiment=sheepdog-\S+)": r"\1 env.field=open",  # each field is a kernel to compile
    r"(neuroevo (?:train|ablate|watch) .*env\.field=\S*)farm": r"\1open",  # the longest of them
    r"(sweeper=optuna)": r"\1 hydra.sweeper.n_trials=2",
}
# What the manual expects its reader to bring.
MAZE = """
from dataclasses import dataclass
from gymnasium.envs.toy_text import FrozenLakeEnv as MazeEnv
from envs_torch.snake import Snake

@dataclass(frozen=True)
class Maze(Snake):
    pass
"""


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """An empty folder, where runs end after a generation and kernels are built once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("maze.py").write_text(MAZE, encoding="utf-8")
    for name in ("town.txt", "my-town.txt"):
        shutil.copy(files("envs_torch.city") / "old_town.txt", name)
    shutil.copy(ROOT / "docs/media/track.png", "track.png")
    Path("tracks").mkdir()
    for name in ("monza.txt", "spa.txt", "tracks/1.txt"):
        Path(name).write_text("S..#\n##.#\n##.F\n", encoding="utf-8")

    def after_one(self):
        self.began = getattr(self, "began", self.evolution.generation)
        return "stop.generations" if self.evolution.generation > self.began else None

    built, get = Engines(), Engines.get
    monkeypatch.setattr(Training, "limit_reached", after_one)
    monkeypatch.setattr(Engines, "get", lambda _, *asked, **more: get(built, *asked, **more))
    monkeypatch.setattr(Viewer, "wait", Viewer.close)
    monkeypatch.setattr(webbrowser, "open", lambda url: True)
    yield
    sys.modules.pop("maze", None)


def run_command(line):
    for pattern, smaller in SMALLER.items():
        line = re.sub(pattern, smaller, line)
    program, *words = shlex.split(line, comments=True)
    if program == "torchrun":  # tests/runs/test_shards.py starts real processes
        program, *words = words[words.index("-m") + 1 :]
    if words[:1] == ["doctor"]:  # which takes a minute, and has tests of its own
        assert words[1:] in ([], ["device=cuda"]), line
    elif program in ("neuroevo", "scripts/run"):
        assert main(words) == 0, line
    elif program == "tensorboard":
        assert list(Path(words[words.index("--logdir") + 1]).rglob("*tfevents*")), line
    elif program == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = re.fullmatch(r"\.(?:\[(.*)\])?", words[-1])[1]
        assert not extras or set(extras.split(",")) <= project["optional-dependencies"].keys()
    elif program.endswith("python") or program.startswith("scripts/"):
        script = next(word for word in (program, *words) if word.startswith("scripts"))
        assert (ROOT / script).exists() or list(ROOT.glob(script.replace(".", "/") + "*")), line
    else:
        assert program in ("source", "ssh", ".ci/run"), line


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_page_runs_as_written(name, desk):
    text, names = PAGES[name], {"__name__": __name__}
    if "runs/first" in text and "out=runs/first" not in text:
        run_command("neuroevo train out=runs/first")
    for language, code in BLOCK.findall(text):
        if file := FILE_NAME.match(code):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python" and "from scripts." not in code:  # those call on the peers
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if shlex.split(line, comments=True):
                    run_command(line)


@pytest.mark.parametrize("name", PAGES)
def test_its_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name]):
        path = ((ROOT / name).parent / target) if target else ROOT / name
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
