import pytest
import torch

import neuroevo
from envs_torch.settings import SettingError
from envs_torch.swingup import SwingUp
from neuroevo.policies.mlp import MLP

SCALED = MLP(
    SwingUp(), (7,), input_centre={"cart": [1, -2], "pole": 0.5}, input_scale={"pole": [2, 3, 0.1]}
)
GENOME = torch.randn(SCALED.genes, generator=torch.Generator().manual_seed(0))
OBSERVATION = {"cart": torch.tensor([0.5, -1.0]), "pole": torch.tensor([0.6, 0.8, 4.0])}


def test_the_first_layer_reads_centred_and_scaled_inputs():
    by_hand = {"cart": torch.tensor([-0.5, 1.0]), "pole": torch.tensor([0.2, 0.9, 0.35])}
    expected, _ = MLP(SwingUp(), (7,)).act(GENOME, by_hand, (), None)
    torch.testing.assert_close(SCALED.act(GENOME, OBSERVATION, (), None)[0], expected)


def test_the_module_takes_raw_inputs():
    raw = torch.cat(list(OBSERVATION.values()))
    expected, _ = SCALED.act(GENOME, OBSERVATION, (), None)
    torch.testing.assert_close(SCALED.module(GENOME)(raw), expected)


def test_unfolding_undoes_folding():
    assert not torch.allclose(SCALED.folded(GENOME), GENOME)
    torch.testing.assert_close(SCALED.unfolded(SCALED.folded(GENOME)), GENOME)


def test_an_export_keeps_the_exact_genome(tmp_path):
    champion = neuroevo.load("champion:waterworld")
    neuroevo.export(champion, tmp_path / "copy.pt")
    copy = neuroevo.load(tmp_path / "copy.pt")
    assert torch.equal(copy.genome, champion.genome)
    assert copy.policy == champion.policy


def test_a_bare_state_dict_is_not_scaled_twice(tmp_path):
    network = neuroevo.load("champion:waterworld").module()
    torch.save(network.state_dict(), tmp_path / "bare.pt")
    loaded = neuroevo.load(tmp_path / "bare.pt", env="waterworld").module()
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_scale": {"poles": 2}}, "input_scale.poles names no .* Did you mean pole?"),
        ({"input_scale": {"pole": [1, 2]}}, "input_scale.pole must be .* a list of 3"),
        ({"input_scale": {"cart": [1, 0]}}, "input_scale.cart must not be 0"),
        ({"input_centre": {"cart": float("inf")}}, "input_centre.cart must be a finite number"),
        ({"input_centre": {"cart": "one"}}, "input_centre.cart must be a finite number"),
    ],
)
def test_bad_scaling_is_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        MLP(SwingUp(), **settings)
