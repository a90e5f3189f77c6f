"""Stored files that are cut short, altered, newer or from other hardware."""

import shutil
import zipfile

import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.cli import main
from neuroevo.runs.interrupts import Interrupted
from neuroevo.runs.training import Training
from neuroevo.store.folder import RunFolder
from neuroevo.sweeps import plan
from tests.runs.helpers import contents, edit, events, outcome, resume_darts, rows, train_darts
from tests.runs.mishaps import DARTS, command
from tests.sweeps.helpers import states, sweep_darts
from tests.toy_worlds import Darts, Spot


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    train_darts(folder / "run", "stop.generations=3")
    train_darts(folder / "further", "stop.generations=5")
    sweep_darts(folder / "sweep", "seed=0,1")
    return folder


@pytest.fixture
def run(originals, tmp_path):
    return shutil.copytree(originals / "run", tmp_path / "run")


@pytest.fixture
def sweep(originals, tmp_path):
    return shutil.copytree(originals / "sweep", tmp_path / "sweep")


def cut(path, share=0.5):
    content = path.read_bytes()
    kept = content[: int(share * len(content))]
    path.write_bytes(kept[: kept.rfind(b"\n") + 1] if path.suffix == ".yaml" else kept)


@pytest.mark.parametrize("share", [0, 0.9])
@pytest.mark.parametrize("name", ["config.yaml", "checkpoint.pt", "metrics.csv", "champions.bin"])
def test_a_file_that_is_cut_short_is_named_and_nothing_else_is_touched(originals, run, name, share):
    if name != "metrics.csv":  # with rows past the checkpoint, as a kill leaves them
        shutil.copy(originals / "further/metrics.csv", run)
    cut(run / name, share)
    before = contents(run)
    with pytest.raises(
        UserError, match=f"{name} (is cut short|does not begin|is missing or short)"
    ):
        resume_darts(run, "stop.generations=5")
    assert contents(run) == before


@pytest.mark.parametrize("name", ["best.pt", "status.json", "events.out.tfevents.000001.neuroevo"])
def test_what_the_checkpoint_can_give_again_is_written_again(originals, run, name):
    cut(run / name, 0.3)
    assert outcome(resume_darts(run))["weights"] == outcome(originals / "run")["weights"]
    assert RunFolder(run).read_status()["state"] == "finished"
    mended = outcome(resume_darts(run, "stop.generations=5"))
    whole = outcome(originals / "further")
    assert mended | {"curves": None} == whole | {"curves": None}
    assert mended["curves"] == [(s, tag, pytest.approx(x)) for s, tag, x in whole["curves"]]


def test_one_wrong_bit_among_the_genes_is_noticed(run):
    path = run / "checkpoint.pt"
    genes = torch.load(path, weights_only=True)["search"]["genomes"].numpy().tobytes()
    content = bytearray(path.read_bytes())
    content[content.index(genes) + 100] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"checkpoint.pt is cut short or damaged"):
        resume_darts(run, "stop.generations=5")


def test_rows_that_a_spreadsheet_has_sorted_are_not_cut_or_added_to(run):
    header, *lines = (run / "metrics.csv").read_text().splitlines(keepends=True)
    (run / "metrics.csv").write_text("".join([header, *reversed(lines)]))
    with pytest.raises(UserError, match="does not begin with the run's 3 rows"):
        resume_darts(run, "stop.generations=5")


@pytest.mark.parametrize("name", ["config.yaml", "checkpoint.pt", "status.json", "champions.bin"])
def test_a_newer_format_is_refused(run, name):
    path = run / name
    if name == "status.json":
        path.write_text('{"format_version": 99}')
    elif name == "champions.bin":
        path.write_bytes(b"neuroevo\x63" + path.read_bytes()[9:])
    else:
        edit(path, lambda content: content | {"format_version": 99})
    before = contents(run)
    with pytest.raises(UserError, match=f"{name} has format version 99.*Upgrade"):
        resume_darts(run, "stop.generations=5")
    assert contents(run) == before


def test_somebody_elses_checkpoint_is_named(run):
    torch.save({"model": {"weight": torch.ones(2)}, "epoch": 3}, run / "checkpoint.pt")
    with pytest.raises(UserError, match=r"checkpoint.pt .* not written by neuroevo"):
        resume_darts(run)


@pytest.mark.parametrize("name", ["checkpoint.pt", "config.yaml", "metrics.csv"])
def test_a_damaged_job_spoils_only_itself_and_the_summary_names_it(sweep, capsys, name):
    cut(sweep / "seed-0" / name)
    assert main(["resume", str(sweep), DARTS, "stop.generations=6"]) == 1
    assert f"{sweep / 'seed-0' / name}" in capsys.readouterr().out.partition("seed-0 failed:")[2]
    assert len(rows(sweep / "seed-1")) == 6
    assert neuroevo.load(sweep / "seed-0", env=Darts).origin["score"]["test"]


def test_the_remedy_for_a_lost_checkpoint_works(originals, sweep):
    for name in ("checkpoint.pt", "best.pt"):
        (sweep / "seed-0" / name).unlink()
    assert outcome(resume_darts(sweep).runs[0]) == outcome(originals / "sweep/seed-0")


def test_a_damaged_status_never_changes_the_winner(sweep):
    winner = neuroevo.load(sweep, env=Darts).label
    cut(sweep / winner / "status.json")
    with pytest.raises(UserError, match=r"status.json is missing or cut short"):
        neuroevo.load(sweep, env=Darts)
    assert neuroevo.load(resume_darts(sweep), env=Darts).label == winner


def test_a_listing_that_is_cut_short_drops_no_job(sweep):
    listing = (sweep / "sweep.yaml").read_text()
    (sweep / "sweep.yaml").write_text(listing.partition("- seed-1")[0])
    with pytest.raises(UserError, match=r"sweep.yaml is cut short"):
        resume_darts(sweep)


def test_overrides_reach_every_job_or_none(sweep, monkeypatch):
    def die_after_one_job(*arguments, write=plan.write_config):
        write(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(plan, "write_config", die_after_one_job)
        resume_darts(sweep, "stop.generations=6", "search.population=14")
    resumed = resume_darts(sweep)
    assert [run.status["steps"] for run in resumed.runs] == [(4 * 12 + 2 * 14) * 4] * 2


def test_what_a_sweep_compares_cannot_change(tmp_path):
    sweep_darts(tmp_path, "env.spread=1,2", "stop.generations=1")
    with pytest.raises(UserError, match=r"env.spread is what this sweep compares"):
        resume_darts(tmp_path, "env.spread=3")


def test_a_sweep_over_own_and_shipped_code_resumes(tmp_path):
    spot = DARTS.replace("env=", "").replace("Darts", "Spot")
    words = DARTS, f"policy=mlp,{spot}"
    neuroevo.sweep(*words, "stop.generations=1", "engine=batched", gif=False, out=tmp_path)
    assert states(neuroevo.resume(tmp_path, *words, "stop.generations=2")) == ["finished"] * 2
    assert len(rows(resume_darts(tmp_path, "stop.generations=3", policy=Spot).runs[0])) == 3


def test_jobs_start_from_what_init_was_when_the_sweep_began(originals, tmp_path, monkeypatch):
    def stop(*_):
        raise Interrupted(2)

    init = shutil.copy(originals / "run/best.pt", tmp_path)
    whole = sweep_darts(tmp_path / "whole", "seed=0,1", init=init)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Training, "open", stop)
        sweep_darts(tmp_path / "stopped", "seed=0,1", init=init)
    (tmp_path / "best.pt").unlink()
    assert outcome(resume_darts(tmp_path / "stopped").runs[1]) == outcome(whole.runs[1])


def test_a_setting_that_is_newer_than_the_run_is_no_change(run):
    def without_activation(config):
        del config["policy"]["output_activation"]
        return config

    edit(run / "config.yaml", without_activation)
    edit(run / "checkpoint.pt", lambda old: old | {"config": without_activation(old["config"])})
    with pytest.raises(UserError, match="output_activation cannot change"):
        resume_darts(run, "policy.output_activation=relu")
    assert resume_darts(run, "stop.generations=4").status["changes"] == [
        {"after_generation": 3, "set": {"stop.generations": 4}}
    ]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_run_from_a_gpu_opens_and_resumes_on_a_cpu(originals, run, tmp_path, monkeypatch):
    on_gpu = {"device": "cuda:1"}
    edit(run / "config.yaml", lambda config: config | on_gpu)
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:1")
        edit(run / "checkpoint.pt", lambda old: old | {"config": old["config"] | on_gpu})
        edit(run / "best.pt", lambda best: best)
    with zipfile.ZipFile(run / "best.pt") as archive:
        assert b"cuda:1" in archive.read("best/data.pkl")
    [first, _] = neuroevo.export(run, tmp_path / "top.pt", top=2, env=Darts, engine="batched")
    assert torch.load(first, weights_only=True)["score"]["validation"] < 0
    with pytest.raises(UserError, match="no such GPU"):
        resume_darts(run, "device=cuda:1")
    assert outcome(resume_darts(run, "stop.generations=5")) == outcome(originals / "further")


def test_a_resume_that_died_leaves_no_event_file_name_to_be_used_again(run, monkeypatch):
    for _ in range(2):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Training, "save", lambda _: 1 / 0)
            resume_darts(run, "stop.generations=5")
    assert RunFolder(run).event_files()[-1].name == "events.out.tfevents.000003.neuroevo"
    assert [step for step, value in events(run) if value.tag == "fitness/mean"] == [1, 2, 3, 4, 5]


def test_a_second_process_cannot_write_to_a_run_or_a_sweep(run, sweep):
    for held, asked in (run, run), (sweep, sweep), (sweep / "seed-1", sweep):
        before = contents(asked)
        with RunFolder(held).locked():
            ending = command("resume", asked, DARTS, "stop.generations=9")
        assert ending.status == 2 and f"Another process is writing to {held}." in ending.printed
        assert contents(asked) == before
