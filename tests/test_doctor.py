import json
import sys

import pytest
import torch

from neuroevo.cli import main
from neuroevo.compiler import functions, ops
from neuroevo.doctor import examination, worker
from neuroevo.doctor.worlds import WorldChecks
from tests.pretend_gpu import pretend_gpu

# Stands in for the worker's module: the real one, with fewer worlds and some that go wrong.
SPOILT = """
import os, sys, time
from pathlib import Path
from neuroevo.doctor import worker

group, device, file = sys.argv[1:]
fine = lambda: ("fine", {})
checks = {
    "machine": {"facts": lambda: ("", {"device": "cpu", "worlds": ["raises", "dies", "hangs"]})},
    "raises": {"first": lambda: 1 / 0, "second": fine},
    "dies": {"first": fine, "second": lambda: os._exit(3)},
    "hangs": {"first": lambda: time.sleep(600)},
    "commands": {"last": fine},
}
worker.run_checks(group, checks[group], Path(file))
"""


def findings_of(group, device, folder):
    worker.run_checks(group, worker.checks_of(group, device, folder), folder / "findings")
    lines = map(json.loads, (folder / "findings").read_text().splitlines())
    return {line[1]: examination.Finding(*line) for line in lines}


@pytest.mark.parametrize("group", ["machine", "city", "commands"])
def test_all_is_well_here(group, tmp_path):
    findings = findings_of(group, "cpu", tmp_path)
    assert len(findings) >= 3
    assert all(finding.state == "ok" for finding in findings.values()), findings


def test_a_gpus_scores_are_set_beside_the_cpus():
    with pretend_gpu():
        words, figures = WorldChecks("city", "cuda").all()["scores"]()
    assert figures["mean"] == figures["mean_on_cpu"] == 89, words


def test_a_wrong_kernel_fails_and_the_rest_is_still_tried(tmp_path, monkeypatch):
    wrong = lambda call, x: call.compute(lambda at: functions.sigmoid(x.at(at)))  # noqa: E731
    monkeypatch.setitem(ops.LOWERINGS, "tanh", wrong)
    findings = findings_of("swingup", "cpu", tmp_path)
    assert len(findings) == 5
    assert "disagree" in findings["build"].detail


def test_it_goes_on_past_an_error_a_crash_and_a_hang(monkeypatch, capsys):
    run = examination.subprocess.run

    def spoilt(program, capture_output, timeout):
        timeout = 3 if "hangs" in program else timeout
        return run(
            [sys.executable, "-c", SPOILT, *program[-3:]], capture_output=True, timeout=timeout
        )

    monkeypatch.setattr(examination.subprocess, "run", spoilt)
    assert main(["doctor", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    checks = {(one["group"], one["check"]): one for one in report["checks"]}
    assert not report["ok"]
    assert "ZeroDivisionError" in checks["raises", "first"]["detail"]
    assert "status 3" in checks["dies", "second"]["detail"]
    assert any(
        "had not ended" in one["detail"] for one in checks.values() if one["group"] == "hangs"
    )
    for key in ("raises", "second"), ("dies", "first"), ("commands", "last"):
        assert checks[key]["state"] == "ok"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_gpu_that_is_asked_for_and_missing_fails(capsys):
    assert main(["doctor", "device=cuda"]) == 1
    out = capsys.readouterr().out
    assert "torch finds no such GPU" in out and "steps/s" not in out


def test_a_slip_is_explained(capsys):
    assert main(["doctor", "device=gpu"]) == 2
    assert "device=auto, cpu, cuda or cuda:N" in capsys.readouterr().err
