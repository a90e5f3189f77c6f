"""With `device=cuda`, no command mixes tensors of the CPU and of the GPU."""

import pytest
import torch

from neuroevo.cli import main
from neuroevo.config.catalog import Catalog
from tests.pretend_gpu import pretend_gpu

TINY = [
    *("device=cuda", "env.size=5", "env.meal_energy=2", "policy.hidden=[3]"),
    *("search.population=12", "validation.episodes=4"),
]


def succeed(*commands):
    with pretend_gpu():
        for command in commands:
            assert main(command) == 0, command


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_pretence_has_a_gpus_rules():
    with pretend_gpu():
        x = torch.ones(3, device="cuda")
        assert (x + torch.tensor(1))[torch.tensor([0])].is_cuda
        assert not x.cpu().is_cuda
        for mistake in (
            lambda: x + torch.ones(3),
            x.numpy,
            lambda: x.normal_(generator=torch.Generator()),
        ):
            with pytest.raises(AssertionError):
                mistake()


@pytest.mark.parametrize("search", Catalog().names("search"))
def test_a_search_trains_and_resumes(search):
    succeed(
        ["train", *TINY, f"search={search}", "engine=batched", "stop.generations=1", "out=run"],
        ["resume", "run", "stop.generations=2"],
    )


def test_a_fused_sweep_and_the_commands_that_follow():
    subject = "sweep/seed-0", "device=cuda"
    succeed(
        ["train", "-m", *TINY, "seed=0,1", "stop.generations=2", "out=sweep"],
        ["eval", *subject, "--episodes", "3"],
        ["replay", *subject, "-o", "replay.html"],
    )


@pytest.mark.parametrize("world", ["Contest", "Chase"])
def test_self_play_and_its_tournament(world):
    words = f"env=tests.match_worlds:{world}", "device=cuda", "engine=batched", *TINY[3:]
    succeed(
        ["train", "-m", *words, "search=map_elites,pgpe", "stop.generations=2", "out=sweep"],
        ["resume", "sweep", "stop.generations=3"],
        ["report", "sweep", "device=cuda", "engine=batched"],
    )
