import pytest
import torch
from torch.utils._pytree import tree_leaves

from envs_torch import random
from envs_torch.settings import SettingError
from envs_torch.shapes import Segments
from envs_torch.sheepdog import Sheepdog
from envs_torch.sheepdog.state import Kind

KEYS = random.fold(random.seed_key(1), torch.arange(400))


@pytest.fixture(scope="module")
def farms():
    return Sheepdog("farm").reset(KEYS, 1)


def assert_fills(values, low, high):
    slack = 0.03 * (high - low)
    assert low - 1e-4 <= values.min() < low + slack
    assert high - slack < values.max() <= high + 1e-4


@pytest.mark.parametrize(
    ("field", "sheep", "start_x", "personalities", "obstacles"),
    [
        ("open", 30, 68, False, False),
        ("awkward", 36, 68, True, False),
        ("obstacle", 30, 38, False, True),
        ("farm", 60, 40, True, True),
    ],
)
def test_each_field_starts_as_published(field, sheep, start_x, personalities, obstacles):
    state = Sheepdog(field).reset(KEYS[:50], 1)
    assert state.sheep.position.shape == (50, sheep, 2)
    assert_fills(state.sheep.position[..., 0], 6, start_x)
    assert_fills(state.sheep.position[..., 1], 6, 74)
    assert (state.traits.wariness != 30).any() == personalities
    assert bool(state.obstacles) == obstacles
    assert state.dog.position.unique(dim=0).tolist() == [[5, 75]]


def test_an_episode_does_not_depend_on_its_batch(farms):
    alone = Sheepdog("farm").reset(KEYS[7:8], 1)
    for one, all_of_them in zip(tree_leaves(alone), tree_leaves(farms), strict=True):
        torch.testing.assert_close(one[0], all_of_them[7])


def test_the_pond_and_the_boulder_lie_on_opposite_sides_of_the_wall(farms):
    centres, radii, wall = farms.obstacles
    pond, boulder = centres[:, 0, 1] - 40, centres[:, 1, 1] - 40
    assert (pond * boulder < 0).all()
    assert 0.4 < (pond > 0).float().mean() < 0.6
    assert_fills(pond.abs(), 18, 24)
    assert_fills(boulder.abs(), 18, 26)
    assert_fills(radii[:, 0], 7, 9)
    assert_fills(radii[:, 1], 3, 4.2)
    assert_fills(wall[:, 0, 0], 56, 62)
    assert_fills(wall[:, 1, 1] - 40, 8, 12)


def test_trees_and_sheep_keep_their_distance(farms):
    centres, radii, wall = farms.obstacles
    assert (radii > 0).all()
    gaps = torch.cdist(centres, centres) - radii[:, None] - radii[..., None]
    assert gaps.masked_fill(torch.eye(5, dtype=torch.bool), 99)[:, 2:].min() >= 7 - 1e-3
    assert Segments(wall[:, None, :1], wall[:, None, 1:]).clearances(centres[:, 2:]).min() >= 9.4
    assert_fills(centres[:, 2:, 0], 28, 64)
    assert (torch.cdist(farms.sheep.position, centres) - radii[:, None]).min() >= 3 - 1e-3


@pytest.mark.parametrize(
    ("kind", "share", "wariness", "sociability", "speed"),
    [
        (Kind.LEADER, 0.06, 24, 0.35, 0.26),
        (Kind.LONER, 0.14, 36, 0.45, 0.26),
        (Kind.FLIGHTY, 0.14, 42, 1.0, 0.351),
        (Kind.ORDINARY, 0.66, 30, 1.025, 0.26),
    ],
)
def test_personalities(farms, kind, share, wariness, sociability, speed):
    chosen = farms.traits.kind == kind
    assert chosen.float().mean() == pytest.approx(share, abs=0.01)
    means = [trait[chosen].mean().item() for trait in farms.traits[1:]]
    assert means == pytest.approx([wariness, sociability, speed, 0], rel=0.005)


def test_two_or_three_ordinary_sheep_become_old_ewes(farms):
    traits = Sheepdog("farm", ewes=True).reset(KEYS, 1).traits
    ewes = traits.kind == Kind.OLD_EWE
    assert ewes.sum(1).unique().tolist() == [2, 3]
    assert (farms.traits.kind[ewes] == Kind.ORDINARY).all()
    assert_fills(traits.stubbornness[ewes], 0.5, 0.8)
    assert (traits.wariness[ewes] == 16.5).all()
    assert not Sheepdog("obstacle", ewes=True).reset(KEYS[:5], 1).traits.stubbornness.any()


def test_the_drill_starts_with_the_flock_gathered_and_its_leaders_left_behind():
    state = Sheepdog("strays").reset(KEYS, 1)
    x, y = state.sheep.position.unbind(-1)
    strayed = (state.traits.kind == Kind.LEADER) | (torch.arange(48) == 0)
    assert x[strayed].max() < 54 and x[~strayed].min() > 47
    assert (y.masked_fill(strayed, 0).amax(1) - y.masked_fill(strayed, 80).amin(1)).max() <= 16
    x, y = torch.cat([state.sheep.position.flatten(0, 1), state.dog.position]).T
    assert ((y - 40).abs() < 12 + (96 - x) * 29 / 28).all()  # inside the funnel


def test_a_list_of_fields_is_played_in_turn_and_judged_over_5400_ticks():
    world = Sheepdog(("farm", "open"), training_ticks=100)
    assert [variant.field for variant in world.variants] == ["farm", "open"]
    assert [variant.max_steps for variant in world.variants] == [100, 100]
    assert [variant.max_steps for variant in world.for_evaluation().variants] == [5400, 5400]


@pytest.mark.parametrize(
    "settings",
    [
        {"field": "meadow"},
        {"field": ("open", "meadow")},
        {"field": ()},
        {"senses": "all"},
        {"turn_limit": -1},
        {"training_ticks": 0},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        Sheepdog(**settings)
