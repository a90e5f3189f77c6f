"""Installs neuroevo outside the checkout, and uses it as a newcomer would.

It builds the sdist and, from that, the wheel, which must hold the packages' files and no others.
By default the new environment borrows this one's dependencies, so nothing is downloaded.
"""

import argparse
import json
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("neuroevo/", "envs_torch/", "hydra_plugins/")
SHORT = "stop.generations=2", "validation.episodes=4"
OWN_CONFIGS = {
    "tiny.py": """\
from dataclasses import dataclass
from envs_torch.snake import Snake

@dataclass(frozen=True)
class Tiny(Snake):
    def metrics(self, state):
        return {"mine": self.fitness(state)}
""",
    "env/tiny.yaml": "env: {_target_: '../tiny.py:Tiny', size: 4}\npolicy: {hidden: [3]}",
    "experiment/quick.yaml": "defaults: [override /env: tiny, override /search: pgpe]\n"
    "search: {population: 8}\ngif: false",
}


def run(*words: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    quiet = "Warning: " not in done.stderr
    require(
        done.returncode == 0 and quiet, f"{' '.join(map(str, words))}\n{done.stdout}{done.stderr}"
    )
    return done.stdout


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def build_wheel(scratch: Path) -> Path:
    """From a copy, so that what earlier builds left in the checkout plays no part."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", folder=ROOT).split("\0")
    names = [name for name in listed if (ROOT / name).is_file()]
    for name in names:
        (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, scratch / "source" / name)
    run(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", "source", folder=scratch)
    [wheel] = scratch.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    placed = (re.sub("^conf/", "neuroevo/conf/", name) for name in names)
    wanted = {name for name in placed if name.startswith(PACKAGES)}
    require(held == wanted, f"the wheel lacks {wanted - held} and should not hold {held - wanted}")
    print(f"ok  {wheel.name}: {len(held)} files, {wheel.stat().st_size // 1000} kB")
    return wheel


def install(source: Path | str, python: str | None, scratch: Path) -> Path:
    """Gives the folder of the environment's programs."""
    venv = scratch / "venv"
    run(python or sys.executable, "-m", "venv", "--without-pip", venv, folder=scratch)
    pip = sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile"
    if python:
        run(*pip, source, folder=scratch)
    else:
        run(*pip, "--no-deps", source, folder=scratch)
        # Python follows no .pth file in a folder added this way, so the editable install stays out.
        [packages] = venv.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    script = "import envs_torch, neuroevo.config.files as f; print(envs_torch.__file__, f.SHIPPED)"
    places = run(venv / "bin/python", "-c", script, folder=scratch)
    require(places.count(str(venv)) == 2, f"the install is not what gets imported: {places}")
    # After `pip install .`, a Python that starts in the clone imports the clone's packages.
    run(venv / "bin/python", "-c", "import neuroevo; neuroevo.load('champion:snake')", folder=ROOT)
    return venv / "bin"


def use_what_ships(programs: Path, folder: Path) -> None:
    neuroevo = programs / "neuroevo"
    run(neuroevo, "train", *SHORT, "out=first", folder=folder)
    require((folder / "first/best.pt").exists(), "train left no champion")
    scores = json.loads(run(neuroevo, "eval", "champion:snake", "--json", folder=folder))
    require(scores["metrics"]["meals"]["mean"] > 90, f"champion:snake scores {scores}")
    watch = [neuroevo, "watch", "first", "--no-browser"]
    with subprocess.Popen(watch, cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            address = re.search(r"http://\S+", viewer.stdout.readline())
            require(address, "watch printed no address")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            require(b"<canvas" in direct.open(address[0]).read(), "watch serves no page")
        finally:
            viewer.terminate()
    print("ok  train, eval champion:snake, watch")


def use_own_configs(programs: Path, folder: Path) -> None:
    for name, text in OWN_CONFIGS.items():
        (folder / "my conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "my conf" / name).write_text(text)

    def neuroevo(*words: str) -> str:
        return run(programs / "neuroevo", *words, "--config-dir", "my conf", folder=folder)

    neuroevo("train", "-m", "experiment=quick", "seed=0,1", *SHORT, "out=seeds")
    resumed = neuroevo("resume", "seeds/seed-1", "stop.generations=3")
    require("after 3 generations" in resumed, f"resume printed {resumed}")
    require("mine" in json.loads(neuroevo("eval", "seeds", "--json"))["metrics"], "another world")
    print("ok  train -m, resume and eval, with a world and a recipe from --config-dir")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="install the newest dependencies, for this interpreter")
    parser.add_argument("--git", action="store_true", help="install the last commit, by its URL")
    parser.add_argument("--keep", metavar="DIR", help="work in this new folder, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="neuroevo é ") as name:
        scratch = Path(options.keep or name).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        os.environ.pop("PYTHONPATH", None)
        os.environ["NEUROEVO_CACHE"] = str(scratch / "kernels")
        source = f"git+{ROOT.as_uri()}" if options.git else build_wheel(scratch)
        programs = install(source, options.python, scratch)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda use: use(programs, scratch), (use_what_ships, use_own_configs)))


if __name__ == "__main__":
    main()
