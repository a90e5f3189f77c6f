"""The batched engine keeps its memory and its compiling within bounds."""

from dataclasses import dataclass

import pytest
import torch

from envs_torch import branch, loop, random
from neuroevo.engines import Stream, batched, episode_keys
from neuroevo.engines.hardware import Hardware, _choices
from neuroevo.engines.watching import Watcher
from neuroevo.errors import UserError
from neuroevo.policies.mlp import MLP
from tests.engines.mini_worlds import POLICIES, Walker
from tests.engines.test_engine import assert_same, genomes_for, play

PAIRS = 256


@dataclass(frozen=True)
class Wasteful(Walker):
    """A branch that is never taken needs a matrix of pairs, which no state shows."""

    def step(self, state, action, key):
        def pairs():
            row = action[0] + torch.arange(PAIRS)
            return (row[:, None] - row).amin()

        waste = branch(action[0].isnan(), pairs, lambda: action[0] * 0)
        return super().step(state, action + waste, key)


@dataclass(frozen=True)
class Winding(Walker):
    def step(self, state, action, key):
        action = loop(lambda a: a.abs().amax() > 1, lambda a: a / 2, action, limit=10**9)
        return super().step(state, action, key)


def batch_shapes(monkeypatch):
    shapes, step_grid = [], batched._step_grid

    def spy(game, teams, progress, *rest):
        shapes.append(progress.key.shape)
        return step_grid(game, teams, progress, *rest)

    monkeypatch.setattr(batched, "_step_grid", spy)
    return shapes


def test_chunks_allow_for_temporaries_and_split_a_genomes_episodes(monkeypatch):
    policy, keys = MLP(Wasteful(), ()), episode_keys(0, Stream.TEST, 12)
    whole = play(policy, "batched", genomes_for(policy, 2), keys)
    shapes = batch_shapes(monkeypatch)
    monkeypatch.setattr(batched, "CHUNK_BYTES", 8 * 4 * PAIRS**2)
    assert_same(play(policy, "batched", genomes_for(policy, 2), keys), whole)
    assert max(shape.numel() for shape in shapes) == 7


def test_a_large_networks_episodes_stay_together(monkeypatch):
    policy = POLICIES["snake"]
    apart = play(policy, "batched", genomes_for(policy))
    shapes = batch_shapes(monkeypatch)
    monkeypatch.setattr(batched, "LARGE_TEAM_BYTES", 0)
    assert_same(play(policy, "batched", genomes_for(policy)), apart)
    assert {episodes for _, episodes in shapes} == {3}
    assert shapes[-1][0] < shapes[0][0]


def test_compile_refuses_a_step_that_unrolls_too_far():
    policy = MLP(Winding(), ())
    with pytest.raises(UserError, match="Leave compile out"):
        play(policy, "batched", genomes_for(policy), compile=True)


@pytest.mark.parametrize(("width", "name"), [(2048, "fused"), (4096, "batched")])
def test_auto_fuses_millions_of_genes_on_a_cpu(width, name):
    choices, _ = _choices(MLP(Walker(), (width, width)), Hardware("cpu"))
    assert choices[0].engine == name


def test_no_product_of_a_counter_overflows():
    """Under `compile=true` on a CPU that is undefined behaviour, and a loop overruns its buffer."""
    counter, products = torch.arange(100), []

    class Products(Watcher):
        def watch(self, op, args, kwargs):
            result = op(*args, **kwargs)
            if op is torch.ops.aten.mul.Tensor and (args[0].diff() == 1).all():
                products.append(result.tolist() == [n * args[1] for n in args[0].tolist()])
            return result

    with Products():
        random.bits(torch.tensor(7), counter.shape), random.fold(torch.tensor(7), counter)
    assert products == [True] * 3
