import signal
import threading
import time

import pytest
import torch

from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.fused.runner import FusedRunner
from neuroevo.hardware import Engines, Hardware
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import Interrupted
from neuroevo.runs.venue import Venue
from neuroevo.sweeps import lockstep
from neuroevo.sweeps.lockstep import Lockstep
from tests.runs.helpers import outcome, resume_darts, rows, train_darts
from tests.sweeps.helpers import states, sweep_darts
from tests.toy_worlds import Darts, Spot

FUSED = Hardware("cpu", "fused")


@pytest.fixture(scope="module")
def engines():
    return Engines()


@pytest.fixture
def compiled_once(engines, monkeypatch):
    monkeypatch.setattr(Venue, "get", lambda self, *asked: engines.get(*asked))


@pytest.fixture
def launches(monkeypatch):
    """The teams and episodes of each kernel launch."""
    grids, finish = [], FusedRunner.finish

    def counted(self, teams, progress):
        grids.append(tuple(progress.key.shape))
        return finish(self, teams, progress)

    monkeypatch.setattr(FusedRunner, "finish", counted)
    return grids


def fused_sweep(out, *overrides):
    return sweep_darts(out, "episodes=3", *overrides, engine="fused")


def alone(out, *overrides):
    return outcome(train_darts(out, "episodes=3", "stop.generations=4", *overrides, engine="fused"))


def when(monkeypatch, generation, seed, action):
    advance = Evolution.advance

    def act_then_advance(self):
        if (self.generation + 1, self._config.run.seed) == (generation, seed):
            action()
        return advance(self)

    monkeypatch.setattr(Evolution, "advance", act_then_advance)


@pytest.mark.parametrize("players", [0, 2])
def test_jobs_share_each_launch_and_equal_single_runs(tmp_path, launches, compiled_once, players):
    world = f"env.players={players}"
    sweep = fused_sweep(tmp_path / "sweep", world, "search=ga,pgpe", "seed=0,1")
    assert [teams for teams, episodes in launches if episodes == 3] == [48 // (players or 1)] * 4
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


def test_a_launch_too_large_to_copy_splits_by_seed(tmp_path, launches, compiled_once, monkeypatch):
    monkeypatch.setitem(lockstep.LAUNCH_BYTES, "cpu", 2 * 12 * 22 * 4)
    sweep = fused_sweep(tmp_path / "sweep", "search.mutation_rate=0.1,0.3", "seed=0,1")
    assert [teams for teams, episodes in launches if episodes == 3] == [24] * 8
    assert outcome(sweep.runs[3]) == alone(tmp_path / "one", "search.mutation_rate=0.3", "seed=1")


def test_a_job_that_fails_midway_spoils_no_other(tmp_path, compiled_once, monkeypatch):
    with monkeypatch.context() as patch:
        when(patch, 3, 0, lambda: 1 / 0)
        sweep = fused_sweep(tmp_path / "sweep", "seed=0,1,2", "stop.generations=4")
    assert states(sweep) == ["failed", "finished", "finished"]
    assert sweep.runs[0].status["error"] == "ZeroDivisionError: division by zero"
    for seed, run in enumerate(resume_darts(sweep).runs):
        assert outcome(run) == alone(tmp_path / str(seed), f"seed={seed}")


def test_ctrl_c_saves_every_job(tmp_path, compiled_once, monkeypatch):
    def press():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        when(patch, 2, 1, press)
        fused_sweep(tmp_path / "sweep", "seed=0,1")
    assert len(rows(tmp_path / "sweep" / "seed-1")) == 2
    assert outcome(resume_darts(tmp_path / "sweep").runs[1]) == alone(tmp_path / "one", "seed=1")


def player(engines, genes=2, before=None):
    engines.get(Darts(), Spot(Darts()), FUSED)

    def job(seat):
        engine = seat.get(Darts(), Spot(Darts()), FUSED)
        began = seat.clock()
        if before:
            before()
        engine.play(torch.zeros(4, genes), engine.reset(episode_keys(0, Stream.TRAINING, 2), 1))
        return seat.clock() - began, torch.rand(1).item()

    return job


def test_a_population_that_breaks_the_launch_fails_alone(engines):
    bad, good = Lockstep(engines).run([player(engines, genes=3), player(engines)])
    assert isinstance(bad.exception(), ValueError) and good.exception() is None


def test_a_job_pays_for_its_own_time_only(engines, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    finish = FusedRunner.finish

    def spend(seconds):
        now[0] += seconds

    def dawdler(seat):
        return player(engines, before=lambda: spend(100))(seat)

    monkeypatch.setattr(FusedRunner, "finish", lambda *args: spend(10) or finish(*args))
    outcomes = Lockstep(engines).run([player(engines), dawdler])
    assert [one.result()[0] for one in outcomes] == [5, 105]


def test_jobs_do_not_share_the_global_generator(engines):
    jobs = [player(engines, before=lambda seed=seed: torch.manual_seed(seed)) for seed in (1, 2)]
    expected = [torch.rand(1, generator=torch.Generator().manual_seed(s)).item() for s in (1, 2)]
    assert [one.result()[1] for one in Lockstep(engines).run(jobs)] == expected


def test_a_second_ctrl_c_leaves_no_thread_waiting(engines, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    jobs, before = [player(engines), player(engines)], threading.active_count()
    monkeypatch.setattr(FusedRunner, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Lockstep(engines).run(jobs)
    assert threading.active_count() == before
