import tempfile

from neuroevo.config import trust


def start_another_process(monkeypatch):
    monkeypatch.setattr(trust, "_made_here", {})


def become_another_user(monkeypatch, folder):
    start_another_process(monkeypatch)
    monkeypatch.setenv("XDG_STATE_HOME", tempfile.mkdtemp(dir=folder))
