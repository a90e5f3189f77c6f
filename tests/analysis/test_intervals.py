import pytest
import torch
from scipy import stats

from neuroevo.intervals import differs_from_zero, margin, score_margin, statistics


@pytest.mark.parametrize("count", [2, 3, 5, 6, 7, 20, 1000])
def test_the_margin_is_students(count):
    values = torch.randn(count, generator=torch.Generator().manual_seed(count))
    interval = stats.ttest_1samp(values.double(), 0).confidence_interval()
    expected = pytest.approx((interval.high - interval.low) / 2, rel=1e-3)
    assert margin(statistics(values)) == score_margin(statistics(values)) == expected


@pytest.mark.parametrize("successes", [0, 1, 30, 60])
def test_a_rate_gets_wilsons_interval(successes):
    interval = stats.binomtest(successes, 60).proportion_ci(method="wilson")
    wider = max(interval.high - successes / 60, successes / 60 - interval.low)
    assert score_margin(statistics((torch.arange(60) < successes).float())) == pytest.approx(wider)


def test_shares_between_0_and_1_are_no_rate():
    shares = statistics(torch.linspace(0, 1, 9))
    assert score_margin(shares) == margin(shares)


def test_one_episode_shows_no_difference():
    assert not differs_from_zero(statistics(torch.tensor([5.0, torch.nan])))
    assert differs_from_zero(statistics(torch.tensor([5.0, 5.1])))
