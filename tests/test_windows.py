"""What differs on Windows. Elsewhere, its refusals to replace an open file are imitated."""

import json
import os
import sys
from pathlib import Path

import pytest

import neuroevo
from neuroevo import shell, storage
from neuroevo.errors import install_command


@pytest.mark.parametrize(
    ("word", "printed"),
    [
        (r"C:\runs\2027-01-04_é", r"C:\runs\2027-01-04_é"),
        ("--config-dir", "--config-dir"),
        ("env=maze.py:Maze", "env=maze.py:Maze"),
        ("my run", '"my run"'),
        ("seed=0,1", '"seed=0,1"'),
        ("a=tag(log,interval(0.1,1))", '"a=tag(log,interval(0.1,1))"'),
        ("it's R&D", '"it\'s R&D"'),
        ("-a.b", '"-a.b"'),
        ("", '""'),
        ("my runs\\", '"my runs\\\\"'),
        ('env.map="a b"', '"env.map=""a b"""'),
        (r"\\host\c$\runs", r'"\\host\c$\runs"'),
        ("it's $(mine)", "'it''s $(mine)'"),
    ],
)
def test_commands_are_quoted_for_cmd_and_powershell(word, printed, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.command("neuroevo", word) == f"neuroevo {printed}"


def test_a_python_with_a_space_in_its_path_runs_in_both_shells(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\python.exe")
    expected = r'cmd /c call "C:\Program Files\python.exe" -m pip install "neuroevo[onnx]"'
    assert install_command("onnx") == expected


@pytest.fixture
def held(monkeypatch):
    """Maps the names of open files to whether their reader lets others write."""
    files, replace, unlink, open_file = {}, os.replace, os.unlink, Path.open

    def refuse(path, writing=False):
        if Path(path).name in files and not (writing and files[Path(path).name]):
            raise PermissionError(13, "Access is denied", str(path))

    def opening(path, mode="r", *arguments, **options):
        if "+" in mode:
            refuse(path, writing=True)
        return open_file(path, mode, *arguments, **options)

    monkeypatch.setattr(os, "replace", lambda old, new: refuse(new) or replace(old, new))
    monkeypatch.setattr(os, "unlink", lambda path, **more: refuse(path) or unlink(path, **more))
    monkeypatch.setattr(Path, "open", opening)
    monkeypatch.setattr(storage, "RETRY_SECONDS", 0)
    return files


def test_a_run_resumes_to_its_end_while_its_files_are_open(tmp_path, held):
    small = "search.population=8", "validation.episodes=2", "gif=false", "engine=batched"
    neuroevo.train(*small, "env.size=4", "stop.generations=1", out=tmp_path)
    names = {path.name for path in tmp_path.iterdir() if path.name != ".lock"}
    held |= dict.fromkeys(names, True)
    neuroevo.resume(tmp_path, "stop.generations=2")
    status = json.loads((tmp_path / "status.json").read_bytes())
    assert (status["state"], status["generation"]) == ("finished", 2)
    assert storage.read_tensors(tmp_path / "checkpoint.pt")["generation"] == 2
    assert not [*tmp_path.glob("*.new"), *tmp_path.glob(storage.DRAFTS)]


def test_shorter_content_leaves_nothing_of_the_old(tmp_path, held):
    (file := tmp_path / "a").write_bytes(b"a long line")
    held["a"] = True
    storage.write_atomically(file, b"short")
    assert file.read_bytes() == b"short"
    storage.discard(file)
    assert file.read_bytes() == b""


def test_a_failed_write_in_place_leaves_a_whole_copy(tmp_path, held, monkeypatch):
    (file := tmp_path / "a").write_bytes(b"old")
    held["a"], syncs = True, [lambda: 1 / 0, lambda: None]
    monkeypatch.setattr(os, "fsync", lambda _: syncs.pop()())
    with pytest.raises(ZeroDivisionError):
        storage.write_atomically(file, b"new")
    assert (tmp_path / "a.new").read_bytes() == b"new"


def test_a_lock_is_waited_out_only_for_what_must_last(tmp_path, held, monkeypatch, capsys):
    (file := tmp_path / "a").write_bytes(b"old")
    held["a"], waits = False, []
    storage.write_atomically(file, b"passing", durable=False)
    assert file.read_bytes() == b"old"

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 100:
            held.clear()

    monkeypatch.setattr(storage.time, "sleep", sleep)
    storage.write_atomically(file, b"lasting")
    assert file.read_bytes() == b"lasting" and list(tmp_path.iterdir()) == [file]
    assert capsys.readouterr().err == f"Waiting for another program to close {file}.\n"


def test_a_lock_that_never_ends_is_an_error(tmp_path, held, monkeypatch):
    (file := tmp_path / "a").write_bytes(b"old")
    held["a"] = False
    monkeypatch.setattr(storage, "LOCK_ATTEMPTS", 10)
    with pytest.raises(PermissionError) as error:
        storage.write_atomically(file, b"new")
    assert error.value.filename == str(file) and list(tmp_path.iterdir()) == [file]
