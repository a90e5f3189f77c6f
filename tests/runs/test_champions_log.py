import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.store import logs
from neuroevo.store.logs import ChampionsLog, count_champions, kept_generations, read_kept_champion
from tests.runs.helpers import outcome, resume_darts, train_darts
from tests.toy_worlds import Darts

BOUND = 1000


@pytest.fixture(autouse=True)
def small_bound(monkeypatch):
    monkeypatch.setattr(logs, "MAX_CHAMPIONS_BYTES", BOUND)


def write(path, first, last, at_once):
    log = ChampionsLog(path, first - 1)
    for batch in torch.arange(first, last + 1.0)[:, None].repeat(1, 10).split(at_once):
        log.add(list(batch))
        assert path.stat().st_size <= BOUND
    log.close()


@pytest.mark.parametrize("at_once", [1, 7, 64])
def test_a_full_file_keeps_evenly_spaced_generations(tmp_path, at_once):
    write(path := tmp_path / "champions.bin", 1, 24, at_once)
    assert kept_generations(path) == range(1, 25)
    write(path, 25, 300, at_once)
    assert (kept_generations(path), count_champions(path)) == (range(1, 301, 16), 289)
    for asked, kept in (1, 1), (16, 1), (17, 17), (300, 289):
        generation, genome = read_kept_champion(path, asked)
        assert (generation, genome.tolist()) == (kept, [kept] * 10)
    with pytest.raises(UserError, match="must be from 1 to"):
        read_kept_champion(path, 305)


def test_it_carries_on_from_a_checkpoint_that_is_older_than_a_thinning(tmp_path):
    write(tmp_path / "whole", 1, 120, 5)
    write(tmp_path / "killed", 1, 100, 5)
    write(tmp_path / "killed", 20, 120, 5)
    assert (tmp_path / "killed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_thinned_run_resumes_exactly_and_gives_its_generations(tmp_path):
    whole = train_darts(tmp_path / "whole", "stop.generations=30")
    train_darts(tmp_path / "parts", "stop.generations=14")
    assert outcome(resume_darts(tmp_path / "parts", "stop.generations=30")) == outcome(whole)
    assert len(stored := outcome(whole)["champions"]) <= BOUND
    assert stored.endswith(neuroevo.load(whole, env=Darts, generation=30).genome.numpy().tobytes())
