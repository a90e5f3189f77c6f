import pytest
import torch
from scipy import stats

from envs_torch import random

KEY = random.seed_key(7)
KEYS = random.fold(KEY, torch.arange(20_000))


@pytest.mark.parametrize("across", ["one key", "many keys"])
@pytest.mark.parametrize(("draw", "law"), [(random.uniform, "uniform"), (random.normal, "norm")])
def test_draws_follow_their_law_and_not_their_neighbours(draw, law, across):
    values = draw(KEY, (20_000,)) if across == "one key" else draw(KEYS)
    assert stats.kstest(values, law).pvalue > 1e-3
    assert abs(stats.pearsonr(values[1:], values[:-1]).statistic) < 0.03


def test_integers_cover_their_range_evenly():
    values = random.integers(KEY, (20_000,), -2, 5)
    assert (values.min(), values.max()) == (-2, 4)
    assert stats.chisquare((values + 2).bincount()).pvalue > 1e-3


def test_categorical_follows_the_softmax():
    chances = torch.tensor([0.1, 0.6, 0.3], dtype=torch.float64)
    counts = random.categorical(KEYS, chances.log().float().expand(len(KEYS), 3)).bincount()
    assert stats.chisquare(counts, chances * len(KEYS)).pvalue > 1e-3


def test_a_number_and_a_tensor_fold_alike():
    assert random.fold(KEY, 12_345) == KEYS[12_345]


def test_stored_seeds_keep_their_meaning():
    assert random.seed_key(0) == 0xE220A8397B1DCDAF - 2**64  # SplitMix64's first output
