import json
from importlib import import_module
from importlib.metadata import version
from inspect import signature

import pytest
import torch

from envs_torch import branch, loop
from neuroevo.compiler import kernel
from scripts.benchmark import __main__ as command
from scripts.benchmark.jobs import OUT_OF_TIME, Job, Jobs
from scripts.benchmark.probes import arithmetic, engines, training
from scripts.benchmark.probes.workloads import workload
from scripts.benchmark.report import Section, figure
from scripts.benchmark.sections import DEFAULT, peers, sections
from scripts.benchmark.targets import Target

CPU = torch.device("cpu")
FASTER = Target("Faster", "{:.0f}×", cpu=10, cuda=50)


def fake(probe, **settings):
    return Job(f"tests.scripts.fake_probes:{probe}", **settings)


def test_a_run_judges_saves_and_resumes_whatever_fails(tmp_path, monkeypatch, capsys):
    cases = {
        "raising": [fake("raises")],
        "fast": [fake("constant", value=10)],
        "crashing": [fake("crashes")],
        "lacking": [fake("constant", value=10), fake("lacks_a_peer")],
        "slow": [fake("constant", value=9)],
    }
    section = Section(
        "Toy", ["Case", "Gain"], cases, lambda one: [[FASTER.judge(one["value"])]], [FASTER]
    )
    monkeypatch.setattr(command, "sections", lambda device: {"toy": section})
    out = tmp_path / "readings.json"
    assert command.main(["toy", "--out", str(out)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert f"torch {version('torch')}" in lines[2]
    assert lines[8:13] == [
        r"| raising | not measured: ValueError: a \| b |",
        "| fast | 10× |",
        "| crashing | not measured: its process ended with status 7 |",
        "| lacking | not measured: no_such_peer is not installed |",
        "| slow | 9×, **missed** |",
    ]
    verdict = "**missed** in 1 of 2, but not measured: raising; crashing; lacking"
    assert f"| Faster | ≥ 10× | 9×, slow | 10×, fast | {verdict} |" in lines

    saved = json.loads(out.read_text())
    saved["readings"][cases["slow"][0].key]["value"] = 11
    out.write_text(json.dumps(saved))
    with pytest.raises(SystemExit):
        command.main(["toy", "--out", str(out)])
    assert command.main(["toy:slow", "--out", str(out), "--resume"]) == 0
    assert "| Faster | ≥ 10× | 11×, slow |  | met |" in capsys.readouterr().out

    late = Jobs("cpu", patience=60, seconds=0.5).run([fake("hangs"), fake("hangs")])
    assert [reading for _, reading in late] == [OUT_OF_TIME] * 2


@pytest.mark.parametrize("device", DEFAULT)
def test_every_job_fits_its_probe(device):
    known = sections(device)
    assert set(DEFAULT[device]) <= set(known)
    for job in (job for one in known.values() for case in one.cases.values() for job in case):
        module, _, name = job.probe.partition(":")
        signature(getattr(import_module(module), name)).bind(device, **job.settings)


def test_a_cut_generation_keeps_its_fixed_cost_once():
    played = {"task": "swingup", "population": 64}
    longer, shorter = played | {"steps": 40, "seconds": 9}, played | {"steps": 2, "seconds": 5.2}
    ours = {"population": 128, "generation_seconds": 2}
    [(_, _, seconds, verdict), _] = peers._evojax_rows(longer, shorter, ours, ours)
    assert (seconds, str(verdict)) == ("210", "105.0× (extrapolated)")


def test_figures_keep_three_digits():
    assert list(map(figure, (0, 0.00012345, 9.996, 20, 1234.5, -3.14159))) == [
        *("0", "0.000123", "10", "20", "1,234", "-3.14")
    ]


def test_an_opening_counts_each_genomes_live_steps():
    load = workload("env=swingup policy.hidden=[3]")
    engine = load.engine("batched", "cpu")
    assert engines._opening(engine, load.genomes(5, "cpu"), load.episodes(engine, 2), 3) == 30


def test_the_tally_follows_loops_and_branches():
    def total(values, rounds):
        def step(carry):
            count, sum_so_far = carry
            more = branch(count < 2, lambda: (values * sum_so_far).sum(), lambda: sum_so_far)
            return count + 1, more

        start = torch.tensor(0), torch.tensor(1.0)
        return loop(lambda carry: carry[0] < rounds, step, start, limit=9)[1], ()

    with arithmetic.tallying():
        compiled = kernel.Kernel(
            total, (torch.ones(500), torch.tensor(1)), kernel.target_for(CPU), CPU
        )
    counts = compiled(torch.ones(1, 1, 500), torch.tensor([[0, 1, 2, 5]]))[0]
    assert counts.tolist() == pytest.approx([0, 1000, 2000, 2000], abs=60)


def test_a_steps_count_holds_its_networks_products():
    reading = arithmetic.count("cpu", 2, 1, words="env=swingup env.steps=5 policy.hidden=[50]")()
    products = 2 * (5 * 50 + 50)
    assert products < reading["operations"] < 4 * products


def test_a_runs_shares_cover_playing_and_searching():
    words = "env=swingup env.steps=5 policy.hidden=[3] engine=batched stop.generations=3"
    reading = training.shares("cpu", f"{words} search.population=4 episodes=2")()
    assert (reading["generations"], reading["steps"]) == (3, 3 * 4 * 2 * 5)
    assert all(reading[part] > 0 for part in training.PARTS)
