import math
import signal
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from neuroevo.compiler.kernel import Kernel
from neuroevo.engines import Engine
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.runs import loop, training
from neuroevo.runs.evaluator import Evaluator
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import Interrupted
from tests.runs.helpers import outcome, resume_darts, rows, train_darts
from tests.sweeps.helpers import states, sweep_darts


@pytest.fixture(scope="module")
def engines():
    return Engines()


@pytest.fixture
def compiled_once(engines, monkeypatch):
    get = Engines.get
    monkeypatch.setattr(Engines, "get", lambda _, *asked, **more: get(engines, *asked, **more))


@pytest.fixture
def launches(monkeypatch):
    """The teams and episodes of each kernel launch."""
    grids, finish = [], FusedRunner.finish

    def counted(self, teams, progress, *sets):
        grids.append((len(teams), progress.key.shape[1]))
        return finish(self, teams, progress, *sets)

    monkeypatch.setattr(FusedRunner, "finish", counted)
    return grids


def fused_sweep(out, *overrides):
    return sweep_darts(out, "episodes=3", *overrides, engine="fused")


def alone(out, *overrides):
    return outcome(train_darts(out, "episodes=3", "stop.generations=4", *overrides, engine="fused"))


def when(monkeypatch, generation, seed, action):
    plan = Evolution.plan

    def act_then_plan(self):
        if (self.generation + 1, self.config.run.seed) == (generation, seed):
            action()
        return plan(self)

    monkeypatch.setattr(Evolution, "plan", act_then_plan)


@pytest.mark.parametrize("players", [0, 2])
def test_jobs_share_each_launch_and_equal_single_runs(tmp_path, launches, compiled_once, players):
    world = f"env.players={players}"
    sweep = fused_sweep(tmp_path / "sweep", world, "search=ga,pgpe", "seed=0,1")
    assert launches.count((3 * 48, 1) if players else (48, 3)) == 4  # a match is a team of its own
    jobs = [(search, seed) for search in ("ga", "pgpe") for seed in (0, 1)]
    for run, (search, seed) in zip(sweep.runs, jobs, strict=True):
        own = tmp_path / run.path.name
        assert outcome(run) == alone(own, world, f"search={search}", f"seed={seed}")


def test_each_shape_is_a_group_and_compiles_once(tmp_path, launches, monkeypatch):
    built, build = [], Engine.__init__
    monkeypatch.setattr(Engine, "__init__", lambda *args: built.append(build(*args)))
    words = "search.population=10,12", "policy.hidden=[4],[5]", "stop.generations=1"
    assert states(fused_sweep(tmp_path, *words)) == ["finished"] * 4
    assert [teams for teams, episodes in launches if episodes == 3] == [22, 22]
    assert len(built) == 2


def test_genetic_jobs_of_any_settings_breed_in_one_launch(tmp_path, compiled_once, monkeypatch):
    bred, call = [], Kernel.__call__

    def counted(self, *arguments, rows=None, **options):
        if rows and len(rows) == 2:
            bred.append(len(rows[0]))
        return call(self, *arguments, rows=rows, **options)

    monkeypatch.setattr(Kernel, "__call__", counted)
    swept = {
        "population": (10, 14),
        "mutation_rate": (0.1, 0.5),
        "selection": ("roulette", "paired"),
    }
    words = [f"search.{key}={a},{b}" for key, (a, b) in swept.items()]
    sweep = fused_sweep(tmp_path / "sweep", *words, "stop.generations=4")
    assert bred == [4 * (10 + 14)] * 3
    for end in (0, -1):
        own = [f"search.{key}={values[end]}" for key, values in swept.items()]
        assert outcome(sweep.runs[end]) == alone(tmp_path / str(end), *own)
        stored = torch.load(sweep.runs[end].path / "checkpoint.pt")["search"]["genomes"]
        assert stored.untyped_storage().nbytes() == stored.nbytes


def test_more_jobs_give_the_device_no_more_work_to_launch(tmp_path, compiled_once, monkeypatch):
    class Tally(TorchDispatchMode):
        """Counts the ops that read or write whole genomes, other than views."""

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            if not op.is_view and isinstance(result, torch.Tensor) and result.dim() > 1:
                ops[op] += 1
            return result

    # Each job copies its own genomes for a save, and for the few generations that are sampled.
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", math.inf)
    tallies = []
    for seeds in ("0,1", "0,1,2,3,4,5"):
        ops, tally = Counter(), Tally()
        with monkeypatch.context() as patch:
            when(patch, 33, 0, tally.__enter__)
            when(patch, 34, 0, lambda tally=tally: tally.__exit__(None, None, None))
            words = f"seed={seeds}", "validation.every=99", "stop.generations=34"
            fused_sweep(tmp_path / seeds, *words)
        tallies.append(ops)
    assert tallies[0] and tallies[0] == tallies[1]


@pytest.mark.parametrize("train", [train_darts, sweep_darts])
def test_every_kernel_gets_all_the_threads(tmp_path, compiled_once, monkeypatch, train):
    seen, call = set(), Kernel.__call__

    def noted(*arguments, **options):
        seen.add(torch.get_num_threads())
        return call(*arguments, **options)

    monkeypatch.setattr(Kernel, "__call__", noted)
    with torch_threads(2):
        seeds = "seed=0,1" if train is sweep_darts else "seed=0"
        train(tmp_path, seeds, "stop.generations=3", "validation.every=2", engine="fused")
    assert seen == {2}


def test_jobs_that_resume_behind_the_others_catch_up(tmp_path, launches, compiled_once):
    sweep = fused_sweep(tmp_path / "sweep", "seed=0,1", "stop.generations=1")
    resume_darts(sweep.runs[0].path, "stop.generations=2")
    launches.clear()
    behind = resume_darts(sweep, "stop.generations=4").runs[1]
    assert [teams for teams, episodes in launches if episodes == 3] == [12, 24, 24]
    assert outcome(behind) == alone(tmp_path / "one", "seed=1")


def test_a_job_that_fails_midway_spoils_no_other(tmp_path, compiled_once, monkeypatch):
    with monkeypatch.context() as patch:
        when(patch, 3, 0, lambda: 1 / 0)
        sweep = fused_sweep(tmp_path / "sweep", "seed=0,1,2", "stop.generations=4")
    assert states(sweep) == ["failed", "finished", "finished"]
    assert sweep.runs[0].status["error"] == "ZeroDivisionError: division by zero"
    for seed, run in enumerate(resume_darts(sweep).runs):
        assert outcome(run) == alone(tmp_path / str(seed), f"seed={seed}")


def test_jobs_share_the_time_of_a_launch_by_their_steps(tmp_path, compiled_once, monkeypatch):
    now, score = [0.0], Evaluator.score

    def slow(*arguments):
        now[0] += 9
        return score(*arguments)

    monkeypatch.setattr(Evaluator, "score", slow)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    sweep = fused_sweep(tmp_path, "search.population=100,200", "stop.generations=2")
    assert [run.status["seconds"] for run in sweep.runs] == pytest.approx([6, 12], abs=0.02)


def test_a_job_that_breaks_a_joint_launch_fails_alone(tmp_path, compiled_once, monkeypatch):
    score = Evaluator.score

    def picky(self, populations, generation):
        assert all(one.seed != 1 for one in populations)
        return score(self, populations, generation)

    monkeypatch.setattr(Evaluator, "score", picky)
    assert states(fused_sweep(tmp_path, "seed=0,1,2")) == ["finished", "failed", "finished"]


def test_ctrl_c_saves_every_job(tmp_path, compiled_once, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        when(patch, 2, 1, lambda: signal.raise_signal(signal.SIGINT))
        fused_sweep(tmp_path / "sweep", "seed=0,1")
    assert len(rows(tmp_path / "sweep" / "seed-1")) == 2
    assert outcome(resume_darts(tmp_path / "sweep").runs[1]) == alone(tmp_path / "one", "seed=1")
