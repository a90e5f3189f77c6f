import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from PIL import Image

from neuroevo.cli import main
from tests.runs.helpers import outcome, rows

TOYS = Path(__file__).parents[1] / "toy_worlds.py"
SMALL = "search.population=10", "validation.episodes=8", "engine=batched"
DARTS = f"env={TOYS}:Darts"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    return run


def test_the_commands_that_train_suggests_work(cli, tmp_path):
    printed = cli("train", DARTS, *SMALL, "stop.generations=2", "out=[bold] é=1")
    assert "batched engine on" in printed.err and "steps/s" in printed.err
    assert "[bold] é=1/best.pt" in printed.out
    watch, *suggested = [line for line in printed.out.splitlines() if line.startswith("  neuroevo")]
    assert shlex.split(watch) == ["neuroevo", "watch", "[bold] é=1"]
    evaluated, *_ = [cli(*shlex.split(line)[1:], "engine=batched") for line in suggested]
    assert "over 1,000 unseen episodes" in evaluated.out
    assert Image.open(tmp_path / "champion.gif").n_frames == 2
    assert (tmp_path / "champion.pt").exists()


def test_eval_json_is_all_that_stdout_holds(cli):
    cli("train", DARTS, *SMALL, "stop.generations=1", "out=a=b")
    one = json.loads(cli("eval", "a=b", "--episodes", "1e1", DARTS, "--json", SMALL[-1]).out)
    assert list(one) == ["episodes", "fitness", "metrics"] and one["episodes"] == 10
    assert list(one["fitness"]) == ["n", "mean", "sd", "median", "min", "max"]
    both = "eval", "a=b", "a=b/best.pt", DARTS, SMALL[-1], "--episodes", 10
    assert json.loads(cli(*both, "--json").out) == [one, one]


def test_eval_pairs_its_subjects_episode_by_episode(cli, tmp_path):
    files = {"env/darts": f"env: {{_target_: '{TOYS}:Darts'}}"}
    for name, miss in (("near", 0.5), ("far", 1)):
        files[f"policy/{name}"] = f"{{_target_: '{TOYS}:Marksman', world: darts, miss: {miss}}}"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    assert "near (darts)" in cli("list", "--config-dir", ".").out
    printed = cli("eval", "baseline:far", "baseline:near", "--config-dir", ".", SMALL[-1]).out
    table = [" ".join(line.split()) for line in printed.splitlines()]
    assert re.fullmatch(r"baseline:near -0.5 ± \S+ -0.5 100 \+1.5 ± \S+ \*", table[5])
    # `right` varies from episode to episode, but alike for both.
    assert re.fullmatch(r"baseline:near \S+ ± 0.0\d+ \S+ \d\d 0 ± 0", table[9])


def test_a_sweep_ends_with_a_ranked_table(cli, tmp_path):
    words = DARTS, *SMALL, "gif=false", "-m", "stop.generations=1,40"
    table = [line.split()[0] for line in cli("train", *words).out.splitlines()[3:5]]
    assert table == ["generations-40", "generations-1"]
    [sweep] = (tmp_path / "runs").iterdir()
    assert "generations-40" in cli("eval", sweep, DARTS, "engine=batched").out
    printed = cli("report", sweep).out
    assert "Ahead on validation: stop.generations=40." in printed
    assert "different budgets: 1 to 40 generations" in printed


def test_list_names_the_parts_and_shows_the_settings(cli):
    assert "snake" in cli("list").out.splitlines()[0]
    assert yaml.safe_load(cli("list", "env.size=7", "out=unused").out)["env"]["size"] == 7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train +search.mutaton_rate=0.1", "Did you mean search.mutation_rate?"),
        ("train -m search.mutation_rate=0,05", "decimal comma"),
        ("train -m hydra/sweeper=optuna search.mutation_rate=0,05", "decimal comma"),
        ("train -m search.mutation_rate=0.1,0.2,5", "must be from 0 to 1, not 5"),
        ("train --population 10", "A setting is written key=value"),
        ("-m train", "The command comes first"),
        ("train out=", "out= has no value"),
        ("train --config-dir ~nobody-at-all", "~nobody-at-all does not exist"),
        ("eval", "required: SUBJECT"),
        ("eval champion:snake --episode 3", "unrecognized arguments: --episode"),
        ("replay champion:snake -o a.gif --episode 0", "--episode must be from 1"),
        ("train device=cuda:99", "Use device=cpu"),
        ("train --config-dir nowhere", "nowhere does not exist"),
        ("resume nowhere", "nothing to resume"),
        ("eval nowhere", "nowhere does not exist"),
        ("eval . search.population=3", "not a setting of this command"),
        ("eval . --episodes 0", "episodes must be from 1"),
        ("eval champion:nobody", "There is no champion:nobody"),
        ("export . -o a.zip", ".pt, .pt2, .onnx or .py"),
        ("replay . -o a.gif --size 1", "--size must be from 16"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(cli, tmp_path, line, message):
    printed = cli(*line.split(), status=2)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert not list(tmp_path.iterdir())


def test_running_out_of_memory_is_told_in_a_line(cli, monkeypatch):
    monkeypatch.setattr("neuroevo.api.compare", lambda *_, **__: torch.empty(2**60))
    assert "Out of memory. Lower" in cli("eval", "champion:snake", status=2).err


def test_a_table_survives_a_pipe_that_lacks_its_symbols():
    script = "import neuroevo.cli as c; c._overview = lambda _: '1 █ ±'; c.main()"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert printed.decode("cp1252").split() == ["1", "?", "±"]


@pytest.mark.parametrize("name", ["ablate", "eval", "export", "replay", "watch"])
def test_help_offers_several_subjects_only_where_they_are_taken(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    usage = " ".join(capsys.readouterr().out.split())
    assert ("[SUBJECT ...]" in usage) == (name in ("eval", "watch"))
    assert "[key=value ...]" in usage


def test_help_imports_nothing_slow():
    script = "import sys, neuroevo.cli as c; c.main(['--help']); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "resume" in done.stdout


def test_a_killed_process_resumes_to_the_unbroken_result(cli, tmp_path):
    # The world kills its own process in generation 150, far past the last checkpoint.
    fatal = """
import os
_reset = Darts.reset
Darts.reset = lambda w, keys, g: os.kill(os.getpid(), 9) if g == 150 else _reset(w, keys, g)
"""
    (tmp_path / "fatal.py").write_text(TOYS.read_text() + fatal)
    words = *SMALL, "stop.generations=160", "gif=false"
    command = [
        sys.executable,
        "-m",
        "neuroevo",
        "train",
        "env=fatal.py:Darts",
        *words,
        "out=killed",
    ]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert 1 < len(rows("killed")) < 160
    cli("resume", "killed", DARTS)
    cli("train", DARTS, *words, "out=whole")
    assert outcome("killed") == outcome("whole")
