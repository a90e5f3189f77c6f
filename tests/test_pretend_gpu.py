"""With `device=cuda`, no command mixes tensors of the CPU and of the GPU."""

from contextlib import closing

import pytest
import torch

import neuroevo
from neuroevo.cli import main
from neuroevo.config.catalog import Catalog
from neuroevo.engines.transfer import Uploader, moved
from neuroevo.runs.training import Training
from tests.pretend_gpu import counted_copies, pretend_gpu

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


def test_the_pretence_counts_each_way_across():
    with pretend_gpu(), counted_copies() as copies:
        x = torch.zeros(4, device="cuda") + torch.tensor([1.0], device="cuda")
        x.copy_(torch.ones(1).expand(4).to("cuda")[torch.tensor([3])].cpu())
        x.tolist(), x.numpy(force=True), float(x.sum())
    assert copies == ([4, 16, 8, 4], [4, 16, 16, 8])


def test_tensors_of_any_kind_cross_in_one_copy():
    given = [
        *(torch.tensor([True, False, True]), torch.arange(6.0).view(2, 3).T, torch.tensor(-1)),
        *(torch.ones(0, 2), torch.arange(9).short()[1::2], torch.arange(9.0).double()[3::8]),
    ]
    with pretend_gpu(), counted_copies() as copies:
        there = moved(given, "cuda")
        assert all(tensor.is_cuda for tensor in there)
        back = moved([*there, given[0]], "cpu")
    torch.testing.assert_close(back, [*given, given[0]], rtol=0, atol=0)
    assert copies == ([51], [51])


def test_a_shared_table_is_sent_once_and_again_only_when_it_changes():
    table, uploader = torch.tensor([torch.nan, 0, 1]), Uploader(torch.device("cuda"))

    def send(first):
        tree = {"own": torch.arange(first, first + 5), "table": table.expand(5, 3)}
        with pretend_gpu(), counted_copies() as copies:
            there = uploader.send(tree, axes=1)
            assert there["table"].is_cuda
        torch.testing.assert_close(there, tree, rtol=0, atol=0, equal_nan=True)
        assert there["table"].stride(0) == 0
        return copies.up

    assert [send(0), send(1), send(1)] == [[40 + 12], [40], []]
    table[1] = -0.0
    assert send(1) == [12]


def test_a_generation_crosses_once_each_way_to_play_and_once_to_breed(monkeypatch):
    """Between rounds of validation, checkpoints and samples for the population's log."""
    monkeypatch.setattr("neuroevo.store.populations.MAX_PER_DOUBLING", 1)
    monkeypatch.setattr(Training, "save", lambda job: None)
    words = *TINY, "validation.every=100"
    with pretend_gpu(), closing(neuroevo.evolve(*words, "gif=false", "out=run")) as generations:
        for number in range(1, 8):
            with counted_copies() as copies:
                next(generations)
            assert number <= 4 or (len(copies.up), len(copies.down)) == (2, 2)


@pytest.mark.parametrize("search", Catalog().names("search"))
def test_a_search_trains_and_resumes(search):
    tiny = [word for word in TINY if search != "neat" or "hidden" not in word]
    succeed(
        ["train", *tiny, f"search={search}", "engine=batched", "stop.generations=1", "out=run"],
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
