"""Snake on boards of several sizes, and the senses that suit them all."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import random
from envs_torch.settings import SettingError
from envs_torch.snake import Snake
from envs_torch.snake.rooms import flood
from envs_torch.snake.state import MOVES, WALL
from neuroevo import UserError
from neuroevo.engines import Engine, Stream, episode_keys
from tests.envs_torch.test_snake import KEY, body_of, position, prefer

KEYS = random.fold(KEY, torch.arange(3000))
# The head is at (1, 3) and heads up. Turning left leads into a pocket of eight cells.
POCKET = [(1, 3), (1, 4), (1, 5), (0, 5), (0, 6), (1, 6), (2, 6), (2, 5), (2, 4), (2, 3), (2, 2)]
POCKET += [(2, 1), (2, 0), (3, 0), (4, 0)]


def within(state, width):
    """The same game in the corner of a wider grid."""
    size = int(state.size)
    entered = torch.full((width, width), WALL, dtype=torch.int32)
    entered[:size, :size] = state.entered.view(size, size)
    return state._replace(entered=entered.flatten())


def listed(observation):
    return {group: values.tolist() for group, values in observation.items()}


def test_each_episode_draws_its_size_by_its_key_alone():
    world = Snake(size=[4, 7, 7])
    start = world.reset(KEYS, 1)
    assert start.size.unique().tolist() == [4, 7]
    assert (start.size == 4).float().mean() == pytest.approx(1 / 3, abs=0.03)
    assert world.reset(KEYS[5:40], 9).size.equal(start.size[5:40])
    assert start.head.equal((start.size // 2)[:, None].expand(-1, 2))
    food = {tuple(cell) for cell in start.food[start.size == 4].tolist()}
    assert food == {(x, y) for x in range(4) for y in range(4)} - {(2, 2)}


def test_a_list_of_one_size_gives_that_sizes_episodes():
    assert all(map(torch.equal, Snake(size=[9]).reset(KEYS, 1), Snake(size=9).reset(KEYS, 1)))


@pytest.mark.parametrize("senses", ["basic", "keen", "relative"])
def test_a_board_looks_the_same_whatever_other_sizes_are_listed(senses):
    alone, among = Snake(size=7, senses=senses), Snake(size=[33, 7], senses=senses)
    for state in position(POCKET, "up", (5, 2), 7), position([(6, 6), (5, 6)], "right", (0, 0), 7):
        assert listed(among.observe(within(state, 33))) == listed(alone.observe(state))
        assert among.scene(within(state, 33)) == alone.scene(state)


def test_a_smaller_board_has_its_own_walls_food_and_win():
    world = Snake(size=[2, 5])
    state = within(position([(1, 0), (0, 0)], "right", (1, 1), 2), 5)
    assert world.step(state, prefer("right"), KEY).crashed
    fed = torch.vmap(lambda key: world.step(state, prefer("down"), key))(KEYS[:50])
    assert fed.food.unique(dim=0).tolist() == [[0, 1]]
    full = world.step(tree_map(lambda leaf: leaf[0], fed), prefer("left"), KEY)
    assert world.done(full)
    assert listed(world.metrics(full)) == {"meals": 3, "steps": 202, "won": True, "size": 2}


@pytest.mark.parametrize("size", [[9, 10], range(9, 11), np.array([9, 10]), torch.tensor([9, 10])])
def test_any_kind_of_list_makes_the_same_world(size):
    assert {Snake(size=size)} == {Snake(size=(9, 10))}


@pytest.mark.parametrize(
    ("size", "problem"),
    [
        ([], "at least one size"),
        ([9, 1], "from 2 to 256, not 1"),
        ([9, 257], "from 2 to 256, not 257"),
        ([[9, 10]], "a whole number"),
        ([9, 10.5], "a whole number"),
        (["big"], "a whole number"),
        (9.5, "a whole number"),
    ],
)
def test_a_bad_size_is_explained(size, problem):
    with pytest.raises(SettingError, match=problem):
        Snake(size=size)
    with pytest.raises(UserError, match=f"env.size must .*{problem}"):
        neuroevo.load("champion:snake", f"env.size={size}")


def test_relative_senses_in_a_pocket():
    seen = Snake(size=7, senses="relative").observe(position(POCKET, "up", (5, 2), 7, energy=333))
    expected = {
        "food_offset": [1 / 7, -4 / 7],
        "food_side": [1, 0, 0, 1],
        "rays": [1 / 4, 1 / 2, 1 / 2, 1 / 2, 1, 1, 1, 1],
        "heading": [0, 1, 0, 0],
        "tail_offset": [3 / 8, -3 / 8],
        "walls": [1 / 2, 1 / 4, 1 / 6],
        "danger": [0, 0, 1],
        "room": [8 / 35, 8 / 35, 0],
        "room_food": [0, 0, 0],
        "room_opening": [8 / 10, 8 / 10, 0],  # (2, 0) is two cells from the tail
        "length": [15 / 49],
        "energy": [1 / 3],
    }
    assert listed(seen) == {group: pytest.approx(values) for group, values in expected.items()}


def test_each_move_has_its_own_room():
    body = [(0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (3, 0)]
    seen = listed(Snake(size=5, senses="relative").observe(position(body, "left", (0, 0), 5)))
    assert seen["room"] == pytest.approx([16 / 20, 0, 4 / 20])
    assert seen["room_food"] == [0, 0, 1]
    assert seen["room_opening"] == pytest.approx([1, 0, 4 / 5])


def test_relative_senses_and_moves_turn_with_the_board():
    world, body, food, views = Snake(size=7, senses="relative"), POCKET, (5, 2), []
    for heading in "up", "left", "down", "right":
        state = position(body, heading, food, 7)
        views.append(listed(world.observe(state)) | {"heading": None})
        turned = [world.step(state, action, KEY) for action in torch.eye(3)]
        index = list(MOVES).index(heading)
        assert [int(one.heading) for one in turned] == [(index + n) % 4 for n in (1, 0, -1)]
        assert body_of(turned[0], 7)[1:] == body[:-1]
        food, *body = [(y, 6 - x) for x, y in (food, *body)]
    assert views[1:] == views[:1] * 3


@pytest.mark.parametrize("width", [2, 9, 30, 31, 61])
def test_a_flood_finds_what_a_plain_search_does(width):
    free = random.uniform(KEY, (width, width)) < 0.68
    cells = {(x, y) for y, x in free.nonzero().tolist()}
    board = {(x, y) for x in range(width) for y in range(width)}
    starts = [*sorted(cells)[:: 3 * width], (width - 1, width - 1), (-1, 0), (width, 0), (0, width)]

    def beside(some):
        return {(x + dx, y + dy) for x, y in some for dx, dy in MOVES.values()}

    for start, *found in zip(starts, *flood(free, torch.tensor(starts).int()), strict=True):
        room, new = set(), {start} & cells
        while new:
            room |= new
            new = beside(new) & cells - room
        found = [{(x, y) for y, x in one.nonzero().tolist()} for one in found]
        assert found == [room, room | beside(room) & board]


def test_all_genomes_meet_the_same_sizes_on_both_engines():
    subject = neuroevo.load("champion:snake-any", "env.size=[3,4,32]", "env.meal_energy=3")
    genomes, keys = torch.stack([subject.genome, -subject.genome]), episode_keys(0, Stream.TEST, 24)
    engines = (Engine(subject.world, subject.policy, name) for name in ("fused", "batched"))
    fused, batched = (listed(one.play(genomes, one.reset(keys)).metrics) for one in engines)
    assert fused == batched
    assert fused["size"][0] == fused["size"][1] and set(fused["size"][0]) == {3, 4, 32}


def test_the_champion_eats_on_boards_that_it_never_met():
    assert not {9, 20, 29} & set(neuroevo.load("champion:snake-any").world.sizes)
    [played] = neuroevo.compare(["champion:snake-any"], "env.size=[9,20,29]", episodes=30, seed=5)
    for size, least in (9, 40), (20, 100), (29, 40):
        assert played.metrics["meals"][played.metrics["size"] == size].float().mean() >= least
