import pytest
import torch

from envs_torch.bees import Bees
from envs_torch.settings import SettingError
from neuroevo.policies.smooth import SmoothMLP

WORLD = Bees(vision="stereo")
POLICY = SmoothMLP(WORLD, hidden=(3,), smoothing=4.0, input_scale={"left_eye": 2.0})


def test_the_exported_network_acts_as_the_policy_does_and_gives_the_genome_back():
    torch.manual_seed(0)
    genome, inputs = 0.1 * torch.randn(POLICY.genes), torch.rand(240) - 0.5
    action, _ = POLICY.act(genome, dict(zip(WORLD.inputs, inputs.chunk(2), strict=True)), (), None)
    assert torch.allclose(POLICY.module(genome)(inputs), action, atol=1e-5)
    assert torch.allclose(POLICY.unfolded(POLICY.folded(genome)), genome, atol=1e-4)


def test_a_gene_spreads_over_its_neighbours_within_the_group():
    genome = torch.zeros(POLICY.genes)
    genome[100] = 1
    weights = POLICY.module(genome)[0].weight.detach()
    assert weights[0, 96] / weights[0, 100] == pytest.approx(1 / torch.e, rel=1e-3)
    assert weights.flatten().count_nonzero() == 120


def test_no_smoothing_is_a_plain_network():
    policy = SmoothMLP(WORLD, smoothing=0.0)
    genome = torch.randn(policy.genes)
    assert torch.equal(policy.folded(genome), genome)


def test_the_first_genome_gives_the_first_output():
    policy = SmoothMLP(WORLD, first_output=0.25)
    assert policy.module(policy.first_genome())(torch.ones(240)).tolist() == [0.25, 0.25]


def test_negative_smoothing_is_refused():
    with pytest.raises(SettingError, match="smoothing"):
        SmoothMLP(WORLD, smoothing=-1.0)
