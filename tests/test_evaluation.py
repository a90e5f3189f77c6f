import torch

import neuroevo
from neuroevo.engines import Engine
from neuroevo.subjects import evaluation


def test_episodes_are_played_in_parts_that_fit_and_score_the_same(monkeypatch):
    [whole] = neuroevo.compare(["champion:swingup"], episodes=25)
    sizes, reset = [], Engine.reset
    monkeypatch.setattr(Engine, "reset", lambda e, keys: sizes.append(len(keys)) or reset(e, keys))
    monkeypatch.setattr(evaluation, "BYTES_AT_ONCE", 320)  # six floats and a key are 32
    [in_parts] = neuroevo.compare(["champion:swingup"], episodes=25)
    assert sizes[-3:] == [10, 10, 5]
    assert torch.equal(in_parts.fitness, whole.fitness)
