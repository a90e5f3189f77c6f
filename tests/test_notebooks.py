import base64
import re

import neuroevo

BRIEF = {"picture": {"frames": 3, "size": 64}, "engine": "batched"}


def test_a_replay_shows_itself_and_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replay = neuroevo.replay("champion:snake", "env.meal_energy=3", **BRIEF)
    [shown] = re.findall(r'src="data:image/gif;base64,([^"]+)"', replay._repr_html_())
    assert repr(replay).startswith("<Replay of Snake: ")
    assert not list(tmp_path.iterdir())
    neuroevo.replay("champion:snake", "steps=7.gif", "env.meal_energy=3", **BRIEF)
    assert (tmp_path / "steps=7.gif").read_bytes() == base64.b64decode(shown)
