"""Installs neuroevo outside the checkout, and uses it as a newcomer would.

It builds the sdist and, from that, the wheel, which must hold the packages' files and no others.
The new environment borrows this one's dependencies, so nothing is downloaded.

With --newest it installs the last commit by its git URL, with the newest dependencies that
pyproject.toml admits, and also sweeps under every launcher. That downloads several GB.
"""

import argparse
import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("neuroevo/", "envs_torch/", "hydra_plugins/")
SHORT = "stop.generations=2", "validation.episodes=4"
UV = sys.executable, "-m", "uv"
EXTRAS = "[onnx,joblib,submitit,optuna]"
LAUNCHERS = ["together", "basic", "joblib"] + ["submitit_local"] * (os.name == "posix")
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
    command = list(map(str, words))
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    quiet = "Warning: " not in done.stderr
    require(done.returncode == 0 and quiet, f"{' '.join(command)}\n{done.stdout}{done.stderr}")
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
    log = run(sys.executable, "-m", "build", "-n", "-o", "dist", "source", folder=scratch)
    require("Warning: " not in log, log)
    [wheel] = scratch.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    placed = (re.sub("^conf/", "neuroevo/conf/", name) for name in names)
    wanted = {name for name in placed if name.startswith(PACKAGES)}
    require(held == wanted, f"the wheel lacks {wanted - held} and should not hold {held - wanted}")
    print(f"ok  {wheel.name}: {len(held)} files, {wheel.stat().st_size // 1000} kB")
    return wheel


def place(venv: Path, kind: str) -> Path:
    return Path(sysconfig.get_path(kind, "venv", {"base": venv}))


def install_wheel(venv: Path) -> None:
    wheel = build_wheel(venv.parent)
    run(sys.executable, "-m", "venv", "--without-pip", venv, folder=ROOT)
    pip = sys.executable, "-m", "pip", "--python", venv
    run(*pip, "install", "--no-compile", "--no-deps", wheel, folder=venv)
    # Python follows no .pth file in a folder added this way, so the editable install stays out.
    (place(venv, "purelib") / "borrowed.pth").write_text("\n".join(site.getsitepackages()))


def install_newest(venv: Path, extras: str = "") -> None:
    """With uv, which takes a fraction of pip's time over a CUDA build of torch."""
    commit = run("git", "rev-parse", "HEAD", folder=ROOT).strip()
    source = f"neuroevo{extras} @ git+{ROOT.as_uri()}@{commit}"
    run(*UV, "pip", "install", "--python", venv, source, folder=venv)
    frozen = run(*UV, "pip", "freeze", "--python", venv, folder=venv)
    print(f"ok  neuroevo{extras} with", *re.findall(r"^(?:torch|triton)==.*", frozen, re.MULTILINE))


def check_imports(venv: Path) -> None:
    python = place(venv, "scripts") / "python"
    script = "import envs_torch, neuroevo.config.files as f; print(envs_torch.__file__, f.SHIPPED)"
    places = run(python, "-c", script, folder=venv.parent)
    require(places.count(str(venv)) == 2, f"the install is not what gets imported: {places}")
    # After `pip install .`, a Python that starts in the clone imports the clone's packages.
    run(python, "-c", "import neuroevo; neuroevo.load('champion:snake')", folder=ROOT)


def use_what_ships(programs: Path, folder: Path) -> None:
    neuroevo = programs / "neuroevo"
    run(neuroevo, "train", *SHORT, "out=first", folder=folder)
    require((folder / "first/best.pt").exists(), "train left no champion")
    status = json.loads((folder / "first/status.json").read_bytes())
    require(status["engine"] == "fused", f"train did not fuse: {status}")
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


def use_launchers(programs: Path, folder: Path) -> None:
    def sweep(out: str, *words: str) -> list[object]:
        words = "train", "-m", *words, *SHORT, "gif=false", f"out={out}"
        run(programs / "neuroevo", *words, folder=folder)
        jobs = [json.loads(f.read_bytes()) for f in sorted(folder.glob(f"{out}/*/status.json"))]
        ends = [(job["state"], job["engine"]) for job in jobs]
        require(ends == [("finished", "fused")] * 2, f"the jobs of {out} ended as {ends}")
        return [job["champion"] for job in jobs]

    champions = [sweep(name, f"hydra/launcher={name}", "seed=0,1") for name in LAUNCHERS]
    require(all(one == champions[0] for one in champions), f"launchers disagree: {champions}")
    trials = "hydra.sweeper.n_trials=2", "search.mutation_rate=interval(0.01,0.1)"
    sweep("optuna", "hydra/sweeper=optuna", *trials)
    print(f"ok  train -m under {', '.join(LAUNCHERS)} and Optuna")


def use_exports(programs: Path, folder: Path) -> None:
    for name in ("snake.pt", "snake.pt2", "snake.onnx"):
        run(programs / "neuroevo", "export", "champion:snake", "-o", name, folder=folder)
        require((folder / name).is_file(), f"export wrote no {name}")
    print("ok  export to .pt, .pt2 and .onnx")


def at_once(venv: Path, *uses: Callable[[Path, Path], None]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda use: use(place(venv, "scripts"), venv.parent), uses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--newest", nargs="?", const=sys.executable, metavar="PYTHON", help="by default, this one"
    )
    parser.add_argument("--keep", metavar="DIR", help="work in this new folder, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="neuroevo é ") as name:
        scratch = Path(options.keep or name).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        os.environ.pop("PYTHONPATH", None)
        os.environ |= {"NEUROEVO_CACHE": str(scratch / "kernels"), "PYTHONIOENCODING": "utf-8"}
        venv = scratch / "venv"
        if options.newest:
            run(*UV, "venv", "--python", options.newest, venv, folder=Path.cwd())
            install_newest(venv)
        else:
            install_wheel(venv)
        check_imports(venv)
        at_once(venv, use_what_ships, use_own_configs)
        if options.newest:
            install_newest(venv, EXTRAS)
            at_once(venv, use_launchers, use_exports)


if __name__ == "__main__":
    main()
