import runpy

import pytest
import torch
from torch import nn

import neuroevo
from envs_torch import random
from envs_torch.acrobot import Acrobot
from envs_torch.settings import SettingError
from neuroevo.policies.fully_recurrent import FullyRecurrent
from neuroevo.subjects import Subject

WORLD = Acrobot()


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": (2,), "input_centre": {"spin": 1}, "input_scale": {"elbow": 3}},
        {"hidden": (), "bias": False, "input_scale": {"spin": 0.5}},
    ],
)
def test_it_acts_as_torchs_cell_and_as_its_exports(settings, tmp_path):
    policy, key = FullyRecurrent(WORLD, **settings), random.seed_key(0)
    genome = 0.5 * random.normal(key, (policy.genes,))
    subject = Subject("net", {"env": "acrobot", "policy": "fully_recurrent"}, policy, genome)
    [stored], [program], [script] = (
        neuroevo.export(subject, tmp_path / f"net.{kind}") for kind in ("pt", "pt2", "py")
    )
    cell = nn.RNNCell(6, policy.units, policy.bias)
    cell.load_state_dict(torch.load(stored, weights_only=True)["state_dict"])
    assert torch.equal(neuroevo.load(stored).genome, genome)
    network, act = torch.export.load(program).module(), runpy.run_path(str(script))["act"]
    memory = policy.start(genome)
    for seen in random.normal(key, (3, 6)):
        observation = dict(zip(WORLD.inputs, seen.split(2), strict=True))
        action, after = policy.act(genome, observation, memory, key)
        torch.testing.assert_close(cell(seen, memory), after)
        torch.testing.assert_close(
            network(seen[None], memory[None]), (after[None, :3], after[None])
        )
        assert act(seen.tolist(), memory.tolist())[0] == pytest.approx(action.tolist(), abs=1e-5)
        memory = after


@pytest.mark.parametrize(
    "settings", [{"hidden": (2, 2)}, {"bias": False, "input_centre": {"spin": 1}}]
)
def test_what_one_cell_cannot_hold_is_refused(settings):
    with pytest.raises(SettingError):
        FullyRecurrent(WORLD, **settings)
