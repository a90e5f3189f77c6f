"""Modules in the forms in which torch users write and wrap them."""

from collections import deque

import numpy as np
import pytest
import torch
from torch import nn

import neuroevo
from envs_torch.swingup import SwingUp
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.module import as_policy

WORLD = SwingUp(steps=80)


class Keeper(nn.Module):
    """It passes its features through `keep`, and its last layer starts at zero."""

    def __init__(self, keep):
        super().__init__()
        self.first, self.last, self.keep = nn.Linear(5, 3), nn.Linear(3, 1), keep
        nn.init.zeros_(self.last.weight)
        self.register_buffer("hidden", torch.zeros(1, 3))
        self.plain, self.calls, self.frames, self.array = None, 0, deque(maxlen=4), np.zeros(1)

    def forward(self, observation):
        return self.last(self.keep(self, self.first(observation)))


def in_a_buffer(self, x):
    self.hidden = (x + self.hidden).tanh()
    return self.hidden


def in_place(self, x):
    return self.hidden.mul_(0.9).add_(x)  # which fails for a batch of two


def first_seen(self, x):
    self.plain = x if self.plain is None else self.plain
    return x - self.plain


def stacked_frames(self, x):
    self.frames.append(x)
    return sum(self.frames)


def counted(self, x):
    self.calls += 1
    return x if self.calls < 60 else -x


def in_numpy(self, x):
    self.array += 1
    return x * float(self.array[0])


def logged(self, x):
    self.plain, self.calls = x.detach(), self.calls + 1
    return x


@pytest.mark.parametrize(
    "keep", [in_a_buffer, in_place, first_seen, stacked_frames, counted, in_numpy]
)
def test_state_on_self_is_refused_with_the_way_to_keep_it(keep):
    used = Keeper(keep)
    if keep is in_a_buffer:
        used(torch.ones(1, 5))  # it now holds a result with a gradient
    for network in (used, nn.Sequential(nn.Identity(), used)):
        with pytest.raises(neuroevo.UserError, match=r"on self would be lost.* memory_size"):
            as_policy(network)(WORLD)


class Holder(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, observation):
        return self.body(observation).squeeze(0)


def body():
    with torch.random.fork_rng():
        torch.manual_seed(1)
        layers = nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Tanh(), nn.Linear(4, 1)
        network = nn.Sequential(*layers)
        network(torch.randn(9, 5))
    return network


def played(network):
    policy = as_policy(network)(SwingUp(steps=5))
    engine = Engine(policy.world, policy, "batched")
    episodes = engine.reset(episode_keys(0, Stream.TEST, 2))
    return engine.play(policy.first_genome()[None], episodes).fitness


@pytest.mark.parametrize(
    "wrap",
    [
        torch.compile,
        nn.DataParallel,
        lambda network: torch.compile(nn.DataParallel(network)),
        lambda network: Holder(torch.compile(network)),
        lambda network: Holder(nn.DataParallel(network)),
        lambda network: network.compile() or network,
        nn.Module.double,
    ],
)
def test_a_wrapped_module_plays_as_the_one_inside(wrap):
    assert torch.equal(played(wrap(body())), played(body()))


def test_a_compiled_method_runs_as_written():
    graphs = []

    class Decorated(Holder):
        forward = torch.compile(Holder.forward, backend=lambda g, _: graphs.append(g) or g)

    assert torch.equal(played(Decorated(body())), played(body()))
    assert not graphs


def test_a_module_with_wrapped_parts_keeps_its_keys():
    network = Holder(torch.compile(body()))
    policy = as_policy(network)(WORLD)
    assert list(policy.module(policy.first_genome()).state_dict()) == list(network.state_dict())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_what_changes_no_result_may_be_kept_on_self():
    for network in (Keeper(logged), nn.utils.weight_norm(nn.Linear(5, 1))):
        assert played(network).isfinite().all()


class Namesakes(nn.Linear):
    def __init__(self, inputs, outputs, start: float, act: str = "relu", name: str = "mine"):
        super().__init__(inputs, outputs)
        self.given = start, act, name


def test_an_argument_may_be_named_like_a_policys_method(tmp_path):
    words = "policy.act=gelu", "policy.start=2", "policy.name_=ours", "env=swingup", "env.steps=3"
    small = "search.population=4", "stop.generations=1", "engine=batched", "gif=false"
    run = neuroevo.train(*words, *small, policy=Namesakes, out=tmp_path, progress=False)
    assert neuroevo.load(run, policy=Namesakes).module().given == (2, "gelu", "ours")
    assert torch.load(tmp_path / "best.pt")["policy"]["act"] == "gelu"
