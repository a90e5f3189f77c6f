import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import neuroevo
from neuroevo.cli import main
from neuroevo.store.folder import RunFolder
from neuroevo.viewer.history import MAX_POINTS, History
from neuroevo.viewer.session import Session
from tests.viewer.helpers import EAGER, Walk, train_walkers, walker, watched_of

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


@pytest.fixture(scope="module")
def viewer():
    with neuroevo.watch(walker(), browser=False, **EAGER) as running:
        yield running


def status(url, path="", **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", urlsplit(url).path + path, headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:9000", 200),  # through a tunnel
        ("127.0.0.1", 200),
        ("other.invalid", 403),
        ("localhost.other.invalid:80", 403),
        ("localhost:80@other.invalid", 403),
        ("", 403),
    ],
)
def test_it_answers_only_as_localhost(viewer, host, expected):
    assert urlsplit(viewer.url).hostname == "127.0.0.1"
    assert status(viewer.url, Host=host) == expected


def site(viewer):
    return f"http://{urlsplit(viewer.url).netloc}"


def test_it_answers_only_at_the_address_that_it_gave(viewer):
    with neuroevo.watch(walker(), browser=False, **EAGER) as other:
        for home in ("/", urlsplit(other.url).path):
            assert status(site(viewer), home) == 403
            assert status(site(viewer), f"{home}socket", Origin=site(viewer), **UPGRADE) == 403


def test_only_its_own_page_may_open_the_socket(viewer):
    assert status(viewer.url, "socket", Origin=site(viewer), **UPGRADE) == 101
    assert status(viewer.url, "socket", **UPGRADE) == 403
    for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
        assert status(viewer.url, "socket", Origin=origin, **UPGRADE) == 403
        assert status(viewer.url, Origin=origin) == 403


def test_it_serves_no_files(viewer):
    for path in ("page/main.js", "../pyproject.toml", "best.pt"):
        assert status(viewer.url, path, Origin=site(viewer)) == 404


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"ask": "_watched"}, "ask must be one of"),
        ({"ask": "open", "choice": {"subject": "champion:snake"}}, "must be a whole number"),
        ({"ask": "open", "choice": {"subject": -1}}, "no subject -1"),
        ({"ask": "open", "choice": {"env": "snake"}}, "not a setting"),
        ({"ask": "open", "choice": {"episode": 0}}, "episode must be from 1"),
        ({"ask": "open", "choice": {"generation": 1}}, "Only a run folder"),
        ({"ask": "open", "choice": {"place": "moon"}}, "no place moon"),
        ({"ask": "open", "choice": {"off": ["wnd"]}}, "Did you mean wind?"),
        ({"ask": "frames", "pane": 1}, "no episode open"),
        ({"ask": "move"}, "Nobody is playing"),
    ],
)
def test_a_bad_request_names_its_cause_and_spoils_nothing(request_, cause):
    session = Session(watched_of(walker(steps=3)))
    session.answer({"ask": "open"})
    assert cause in session.answer(request_)["error"]
    assert len(session.answer({"ask": "frames", "steps": [-1, 0, 1, 99]})["frames"]) == 2


def test_history_survives_a_half_written_row_and_a_spreadsheet(tmp_path):
    folder = RunFolder(tmp_path)
    rows = "".join(f"{n},{2 * n},\r\n" for n in range(1, 5001))
    folder.metrics.write_text(
        f"\ufeffgeneration,fitness_best,fitness_mean\r\n{rows}5001,1", "utf-8"
    )
    folder.write_status({"state": "running"})
    curves = History(folder).read()["curves"]
    assert len(curves["generation"]) <= MAX_POINTS + 1
    assert (curves["generation"][0], curves["generation"][-1]) == (1, 5000)
    assert curves["best"] == [2 * n for n in curves["generation"]]
    assert set(curves["mean"]) == {None}


@pytest.mark.parametrize(
    ("state", "pace", "quiet", "silent"),
    [
        ("running", 0.1, 1, False),
        ("running", 0.1, 600, True),
        ("running", 900, 600, False),  # in the middle of a long generation
        ("running", 900, 9000, True),
        ("finished", 0.1, 600, False),
    ],
)
def test_a_killed_run_is_known_by_its_silence_and_not_by_its_lock(
    tmp_path, state, pace, quiet, silent
):
    folder = RunFolder(tmp_path)
    folder.metrics.write_text(f"generation,seconds\n1,{pace}\n")
    folder.write_status({"state": state})
    for file in tmp_path.iterdir():
        os.utime(file, (time.time() - quiet,) * 2)
    history = History(folder)
    assert history.read()["silent"] == (pytest.approx(quiet, abs=300) if silent else None)
    assert {file.name for file in tmp_path.iterdir()} == {"metrics.csv", "status.json"}
    os.utime(folder.metrics, (1, 1))  # the run writes again, on a machine whose clock is wrong
    os.utime(folder.status, (1, 1))
    assert history.read()["silent"] is None


def test_a_run_that_trains_on_offers_its_new_generations_and_champion(tmp_path):
    train_walkers(tmp_path, 1)
    session = Session(watched_of(tmp_path, env=Walk))
    before = session.answer({"ask": "open"})
    neuroevo.resume(tmp_path, "stop.generations=12", env=Walk, progress=False)
    assert session.answer({"ask": "history"})["histories"][0]["generations"] == 12
    assert session.answer({"ask": "open"})["fromGeneration"] > before["fromGeneration"] == 1


def test_a_port_in_use_is_a_clear_error(viewer, capsys):
    port = str(urlsplit(viewer.url).port)
    assert main(["watch", "baseline:shortest", "--no-browser", "--port", port]) == 2
    assert "Choose another --port" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_the_command_prints_its_address_and_ends_quietly_on_ctrl_c():
    words = "-m", "neuroevo", "watch", "baseline:shortest", "engine=batched", "--no-browser"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test runner in the background may have SIGINT ignored, which a child would inherit.
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([sys.executable, *words], **pipes, **listen) as process:
        try:
            assert status(process.stdout.readline().split()[2]) == 200
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("", "")
            assert process.returncode == 0
        finally:
            process.kill()


def test_an_html_replay_is_the_scored_episode_and_names_no_folder(tmp_path):
    run, file = train_walkers(tmp_path / "secret" / "run", 3), tmp_path / "replay.HTML"
    replay = neuroevo.replay(run, file, episode=2, env=Walk, **EAGER)
    [scored] = neuroevo.compare([run], episodes=2, env=Walk, **EAGER)
    assert replay.fitness == pytest.approx(scored.fitness[1].item())
    page = file.read_text("utf-8")
    manifest = json.loads(page.partition('id="manifest">')[2].partition("</script>")[0])
    assert [played["generation"] for played in manifest["recordings"]] == [None, 1, 3, 2]
    assert manifest["recordings"][0]["fitness"] == pytest.approx(replay.fitness)
    assert "secret" not in page


@pytest.mark.parametrize(
    ("picture", "cause"), [({"size": 100}, "--size is not"), ({"hide": ["trial"]}, "mean trail")]
)
def test_an_html_replay_refuses_what_it_cannot_do(tmp_path, picture, cause):
    with pytest.raises(neuroevo.UserError, match=cause):
        neuroevo.replay(walker(steps=2), tmp_path / "a.html", picture=picture, **EAGER)
    assert not list(tmp_path.iterdir())


def test_an_image_is_sent_once():
    session = Session(watched_of(walker()))
    asks = [{"ask": ask, "steps": [0, 1]} for ask in ("open", "frames", "open")]
    assert [len(session.answer(ask)["images"]) for ask in asks] == [1, 0, 0]
