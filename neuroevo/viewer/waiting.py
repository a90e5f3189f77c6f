"""Waits for a run that is only just starting."""

from time import monotonic, sleep, time

from envs_torch.settings import expand
from neuroevo import text
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.naming import is_script, split_generation
from neuroevo.subjects.shipped import champion_names
from neuroevo.viewer.history import History

POLL_SECONDS = 0.2
FOLDER_SECONDS = 30  # train makes its folder once it has compiled
FIRST_SAVE_SECONDS = 600  # of silence; until a generation has ended, the run's pace is unknown


def wait_for_folder(name: str) -> None:
    """A path that does not exist may be a mistake, so this gives up soon."""
    path = expand(split_generation(name)[0])
    is_file = path.suffix.lower() in (".pt", ".pt2", ".onnx", ".py") or is_script(name)
    if is_file or name in champion_names() or name.startswith(("champion:", "baseline:")):
        return

    def begun() -> bool:
        return path.is_file() or (path.is_dir() and any(path.iterdir()))

    if not begun():
        _tell(f"{path} holds no run yet. Waiting up to {FOLDER_SECONDS} s for one to start.")
        deadline = monotonic() + FOLDER_SECONDS
        while not begun() and monotonic() < deadline:
            sleep(POLL_SECONDS)


def wait_for_champion(folder: RunFolder) -> None:
    """For as long as the run seems to be training."""
    history, told = History(folder), False
    while not folder.best.exists() and _is_starting(folder, history):
        if not told:
            _tell(f"Waiting for {folder.path} to save its first champion (Ctrl-C stops).")
        told = True
        sleep(POLL_SECONDS)


def _is_starting(folder: RunFolder, history: History) -> bool:
    if not folder.status.exists():  # it has only just taken its lock
        lock = folder.path / ".lock"
        young = lock.exists() and time() - lock.stat().st_mtime < FOLDER_SECONDS
        return young and not folder.sweep.exists()
    now = history.read()
    patience = 0 if now["curves"]["generation"] else FIRST_SAVE_SECONDS
    return now["state"] == "running" and (now["silent"] or 0) <= patience


def _tell(sentence: str) -> None:
    text.console(stderr=True).print(sentence)
