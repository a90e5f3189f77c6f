"""Weights in the forms in which torch users save them."""

import random

import pytest
import torch
from torch import nn

import neuroevo
from neuroevo import UserError

SEEN = torch.randn(4, 5, generator=torch.Generator().manual_seed(0))
WORDS = "env=swingup", "policy.activation=tanh", "policy.output_activation=identity"


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def mlp(bias=True):
    """Its keys run to 12, which sorts before 2, and five of its layers have one shape."""
    sizes = [5, *[3] * 6, 1]
    layers = [nn.Linear(*sizes[n : n + 2], bias=bias) for n in range(7)]
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.Tanh())][:-1])


def optimizer_of(network):
    optimizer = torch.optim.Adam(network.parameters(), lr=0)
    network(SEEN).sum().backward()
    optimizer.step()
    return optimizer.state_dict()


def renamed(weights, prefix):
    return {prefix + name: tensor for name, tensor in weights.items()}


def shuffled(weights):
    return dict(random.Random(0).sample(list(weights.items()), len(weights)))


def load(content, tmp_path, *words, **settings):
    torch.save(content, tmp_path / "theirs.pth")
    return neuroevo.load(tmp_path / "theirs.pth", *words, **settings).module()


@pytest.mark.parametrize("bias", [True, False])
def test_every_usual_form_gives_the_same_network(bias, tmp_path):
    network = mlp(bias)
    weights = network.state_dict()
    rest = {"optimizer": optimizer_of(network), "epoch": 3, "rng": torch.get_rng_state()}
    for content in (
        {"state_dict": weights},
        {"model_state_dict": renamed(weights, "module."), **rest},
        {"model": renamed(weights, "_orig_mod."), "ema": mlp().state_dict(), **rest},
        {"agent": {"actor": weights}, "loss": torch.tensor(0.1), **rest},
        weights | {"epoch": 3},
        dict(sorted(weights.items())),
        dict(reversed(weights.items())),
        shuffled(weights),
        {name: tensor.double() for name, tensor in weights.items()},
    ):
        assert torch.equal(load(content, tmp_path, *WORDS)(SEEN), network(SEEN))
    for precision in (torch.float16, torch.bfloat16):
        loaded = load(network.to(precision).state_dict(), tmp_path, *WORDS)
        assert torch.equal(loaded(SEEN), network.float()(SEEN))


def named(*names):
    sizes = [5, *[3] * (len(names) - 1), 1]
    return nn.ModuleDict({name: nn.Linear(*sizes[n : n + 2]) for n, name in enumerate(names)})


def test_layers_without_numbers_go_by_their_shapes_or_else_by_the_file(tmp_path):
    three, four = named("input", "hidden", "head"), named("fc1", "middle", "fc2", "head")
    for layers, weights in ((three, dict(sorted(three.state_dict().items()))), (four, None)):
        loaded = load(weights or layers.state_dict(), tmp_path, *WORDS)
        assert all(map(torch.equal, loaded.parameters(), layers.parameters()))
    with pytest.raises(UserError, match="in which order"):
        load(dict(sorted(four.state_dict().items())), tmp_path, *WORDS)


def normed():
    return nn.Sequential(nn.Linear(5, 3), nn.LayerNorm(3), nn.BatchNorm1d(3), nn.Linear(3, 1))


def test_a_module_takes_its_weights_by_name(tmp_path):
    network = normed().eval()
    content = {"state_dict": shuffled(renamed(network.state_dict(), "model._orig_mod."))}
    assert torch.equal(load(content, tmp_path, env="swingup", policy=normed())(SEEN), network(SEEN))
    with pytest.raises(UserError, match=r"also holds .* policy=net\.py:Net"):
        load(content, tmp_path, env="swingup")
    with pytest.raises(UserError, match=r"it has 1\.bias in place of 10\.bias"):
        load(network.state_dict(), tmp_path, env="swingup", policy=mlp())
    network.train()(SEEN)
    with pytest.raises(UserError, match=r"its 2\.running_mean differs"):
        load(network.state_dict(), tmp_path, env="swingup", policy=normed())


def test_several_networks_are_listed(tmp_path):
    with pytest.raises(UserError, match="several networks: actor, critic"):
        load({"actor": mlp().state_dict(), "critic": mlp().state_dict()}, tmp_path, *WORDS)
    both = nn.ModuleDict({"actor": mlp(), "critic": mlp()})
    with pytest.raises(UserError, match="do not feed one another"):
        load(both.state_dict(), tmp_path, *WORDS)
