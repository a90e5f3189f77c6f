"""Genomes that play several seeds' episodes in one launch score as each seed's do alone."""

from dataclasses import dataclass
from typing import NamedTuple

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import batch_invariant, random
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.engine import stacked
from neuroevo.policies.mlp import MLP
from neuroevo.runs.config import compose
from neuroevo.subjects import torch_worlds
from tests.engines.mini_worlds import POLICIES, Crowds, Walk, Walker

CATALOG = Catalog()
SEEDS = list(range(12))


@dataclass(frozen=True)
class Curved(Walker):
    """Its first state takes ops that torch rounds differently at the end of a tensor."""

    def reset(self, keys, generation):
        x, y = (random.normal(own, ()) for own in random.split(keys, 2))
        return Walk(torch.atan2(x, y), 3 + x.abs() ** 1.5, y.sigmoid())


class Road(NamedTuple):
    position: Tensor
    goal: Tensor
    score: Tensor
    tolls: Tensor


@dataclass(frozen=True)
class Tolled(Walker):
    """All its episodes share a table that is not contiguous."""

    def reset(self, keys, generation):
        tolls = torch.arange(30.0).view(5, 6).T.expand(len(keys), 6, 5)
        return Road(*super().reset(keys, generation), tolls)

    def step(self, state, action, key):
        return Road(*super().step(state, action, key), state.tolls)

    def fitness(self, state):
        return state.score - state.tolls.sum()


class MarkedTolled(Tolled):
    @batch_invariant
    def reset(self, keys, generation):
        return super().reset(keys, generation)


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


CASES = {
    "rounding at a tensor's end": MLP(Curved(), ()),
    "a shared table": MLP(Tolled(), ()),
    "a shared table from one reset": MLP(MarkedTolled(), ()),
    "variants": MLP(Crowds(), ()),
    "teams with memory": POLICIES["memory from the genome"],
}


@pytest.mark.parametrize("name", CASES)
def test_each_set_scores_as_it_does_alone(name):
    policy = CASES[name]
    engine, keys = Engine(policy.world, policy, "fused"), episode_keys(SEEDS, Stream.TRAINING, 7)
    each = 2 * engine.team
    generator = torch.Generator().manual_seed(0)
    genomes = torch.randn(len(SEEDS) * each, policy.genes, generator=generator)
    sets = torch.arange(len(SEEDS)).repeat_interleave(each)
    pairs = zip(genomes.split(each), keys, strict=True)
    alone = [engine.play(own, engine.reset(row)) for own, row in pairs]
    together = engine.play(genomes, engine.reset(keys), sets)
    assert_identical(together, tree_map(lambda *parts: torch.cat(parts), *alone))


def test_a_shared_table_is_held_once_for_each_set():
    sets = [Tolled().reset(keys, 1) for keys in episode_keys([0, 1], Stream.VALIDATION, 100)]
    whole = stacked(sets)
    assert_identical(whole, tree_map(lambda *leaves: torch.stack(leaves), *sets))
    assert whole.tolls.untyped_storage().nbytes() == 2 * whole.tolls[0, 0].nbytes


@pytest.mark.parametrize("name", torch_worlds(CATALOG))
def test_the_shipped_resets_are_batch_invariant(name):
    world = compose(user_layer(overrides.parse([f"env={name}"]), CATALOG), CATALOG).world
    keys = episode_keys(SEEDS, Stream.TRAINING, 3)
    for variant in dict.fromkeys(world.variants):
        assert variant.reset.batch_invariant
        apart = tree_map(lambda *rows: torch.cat(rows), *(variant.reset(row, 1) for row in keys))
        assert_identical(variant.reset(keys.flatten(), 1), apart)
