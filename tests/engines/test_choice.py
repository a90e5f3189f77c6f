"""The choice of device and engine, through Triton's real launcher over a stand-in driver."""

import json
import subprocess
import sys

import pytest
import torch

import neuroevo
from neuroevo.compiler import kernel
from neuroevo.search import breeding
from tests.compiler.targets import needs_triton
from tests.toy_worlds import Darts

REASONS = {
    "build": "Failed to find C compiler",
    "load": "device kernel image is invalid",
    "launch": "unspecified launch failure",
    "result": "disagree",
    "breeding": "device kernel image is invalid",
    "rocm": "NVIDIA",
    "old card": "cannot run on that GPU",
}
SCENARIOS = [
    *(("none", words) for words in ("device=auto", "device=cuda:1", "device=cpu")),
    *((fault, words) for fault in REASONS for words in ("device=auto", "device=cuda")),
    ("load", "engine=fused"),
    ("build", "engine=batched"),
]


@needs_triton
@pytest.mark.skipif(torch.cuda.is_available(), reason="the real driver is loaded")
def test_each_fault_of_a_gpu_leads_to_the_cpus_kernel_or_to_a_clear_error(tmp_path):
    program = sys.executable, "-m", "tests.compiler.driver_scenarios"
    subprocess.run([*program, tmp_path, json.dumps(SCENARIOS)], check=True)
    got = dict(zip(SCENARIOS, json.loads((tmp_path / "results.json").read_text()), strict=True))
    on_cpu = got["none", "device=cpu"]

    def ran(scenario):
        assert "error" not in got[scenario], got[scenario]
        return got[scenario]["engine"], got[scenario]["device"]

    assert ran(("none", "device=auto")) == ("fused", "cuda")
    assert got["none", "device=auto"]["launches"] > 5 and not on_cpu["launches"]
    assert ran(("none", "device=cuda:1")) == ("fused", "cuda:1")
    assert got["none", "device=cuda:1"]["cards"] == [1]
    assert ran(("load", "engine=fused")) == ("fused", "cpu")
    assert ran(("build", "engine=batched")) == ("batched", "cuda")
    for fault, reason in REASONS.items():
        assert ran((fault, "device=auto")) == ("fused", "cpu")
        assert reason in got[fault, "device=auto"]["engine_reason"]
        assert got[fault, "device=auto"]["score"] == on_cpu["score"]
        refusal = got[fault, "device=cuda"]
        assert reason in refusal["error"] and "device=cpu" in refusal["error"]
        assert not refusal["left"]


@pytest.fixture
def train(tmp_path):
    short = "search=ga", "search.population=8", "stop.generations=2", "gif=false", "device=cpu"
    return lambda *words: neuroevo.train(*short, *words, env=Darts, out=tmp_path, progress=False)


@pytest.fixture
def no_compiler(monkeypatch):
    def fail(*_):
        raise OSError("no memory may be executed")

    monkeypatch.setattr(kernel, "_build", fail)
    breeding._kernel.cache_clear()


def test_the_batched_engine_compiles_nothing(train, no_compiler):
    assert train("engine=batched").status["state"] == "finished"


def test_fused_never_falls_back(train, no_compiler):
    with pytest.raises(neuroevo.UserError, match=r"no memory may be executed\. Use engine=batched"):
        train("engine=fused")


def test_a_resume_does_not_keep_a_fallback(train, no_compiler, monkeypatch):
    run = train()
    assert run.status["engine"] == "batched"
    monkeypatch.undo()
    run = neuroevo.resume(run, "stop.generations=3", env=Darts, progress=False)
    assert run.status["engine"] == "fused"


@pytest.mark.parametrize("device", ["mps", "xpu", "meta", "gpu", "cuda:x"])
def test_other_devices_are_refused(device):
    with pytest.raises(neuroevo.UserError, match="device must be auto, cpu, cuda or cuda:N"):
        neuroevo.train(f"device={device}")
