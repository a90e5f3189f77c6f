import pytest
import torch

from envs_torch import random
from envs_torch.settings import SettingError
from envs_torch.snake import Snake, SnakeState
from envs_torch.snake.state import MOVES

KEY = random.seed_key(0)


def position(body, heading, food, size=10, energy=50):
    """The state of a snake whose cells are listed head first."""
    entered = torch.full((size * size,), -1, dtype=torch.int32)
    for age, (x, y) in enumerate(body):
        entered[y * size + x] = 200 - age
    numbers = body[0], list(MOVES).index(heading), food, len(body), energy, 200, 0
    flags = torch.tensor(False), torch.tensor(False)
    *numbers, size = (torch.tensor(n, dtype=torch.int32) for n in (*numbers, size))
    return SnakeState(entered, *numbers, *flags, size)


def body_of(state, size=10):
    cells = state.entered.argsort(descending=True)[: state.length].tolist()
    return [(cell % size, cell // size) for cell in cells]


def prefer(*moves):
    return torch.tensor([-float(moves.index(m)) if m in moves else -9.0 for m in MOVES])


def test_it_starts_in_the_middle_heading_right():
    start = Snake().reset(random.fold(KEY, torch.arange(1)), 1)
    state = SnakeState(*(leaf[0] for leaf in start))
    assert (body_of(state), int(state.heading), int(state.energy)) == ([(5, 5)], 0, 100)


def test_first_food_is_uniform_over_every_other_cell():
    world = Snake(size=4)
    counts = world.cell(world.reset(random.fold(KEY, torch.arange(15_000)), 1).food).bincount()
    assert counts[10] == 0
    assert ((counts[torch.arange(16) != 10] - 1000).abs() < 130).all()


def test_new_food_is_uniform_over_the_free_cells():
    world, state = Snake(size=3), position([(1, 0), (0, 0), (0, 1)], "right", (2, 0), size=3)
    keys = random.fold(KEY, torch.arange(5000))
    food = torch.vmap(lambda key: world.step(state, prefer("right"), key).food)(keys)
    counts = world.cell(food).bincount()
    assert counts[:4].tolist() == [0, 0, 0, 0]
    assert ((counts[4:] - 1000).abs() < 120).all()


def test_inputs_see_the_true_walls_and_the_body():
    world = Snake()
    seen = world.observe(position([(2, 9), (2, 8), (3, 8), (4, 8), (4, 9)], "down", (0, 3)))
    inputs = torch.cat([seen[group] for group in world.inputs])
    rays = [0.2, 0.1, 0.1, 0.3, 0.3, 0.1, 0.1, 0.1]
    assert inputs.tolist() == pytest.approx([-0.2, -0.6, 0, 1, 1, 0, *rays, 0, 0, 0, 1])


def test_keen_senses_follow_the_basic_ones():
    world = Snake(senses="keen")
    seen = world.observe(position([(1, 9), (1, 8), (2, 8), (2, 9)], "down", (0, 3)))
    assert list(world.inputs)[:4] == list(Snake().inputs)
    assert {group: seen[group].tolist() for group in list(world.inputs)[4:]} == {
        "danger": [0, 1, 0, 1],  # the tail, to the right, is leaving
        "wall_at_1": [0, 0, 0, 1],
        "wall_at_2": [0, 0, 1, 1],
        "parity": [1, 1],
        "length": [pytest.approx(0.04)],
    }


def test_a_meal_keeps_the_tail_and_gives_energy():
    world, before = Snake(), position([(5, 5), (4, 5)], "right", (6, 5))
    after = world.step(before, prefer("right"), KEY)
    assert (body_of(after), int(after.energy)) == ([(6, 5), (5, 5), (4, 5)], 149)
    full = world.step(before._replace(energy=before.energy * 19), prefer("right"), KEY)
    assert full.energy == 999


@pytest.mark.parametrize(("food", "starves"), [((6, 5), False), ((0, 0), True)])
def test_only_a_meal_saves_it_on_its_last_energy(food, starves):
    after = Snake().step(position([(5, 5)], "right", food, energy=1), prefer("right"), KEY)
    assert Snake().done(after) == starves


@pytest.mark.parametrize(
    "action", [prefer("left", "up"), torch.tensor([-torch.inf, 0, torch.nan, -1])]
)
def test_it_never_reverses(action):
    assert body_of(Snake().step(position([(5, 5)], "right", (0, 0)), action, KEY)) == [(5, 4)]


def test_the_cell_that_the_tail_leaves_is_safe_and_no_other():
    ring = [(5, 5), (5, 6), (6, 6), (6, 5)]
    assert not Snake().step(position(ring, "up", (0, 0)), prefer("right"), KEY).crashed
    assert Snake().step(position([*ring, (7, 5)], "up", (0, 0)), prefer("right"), KEY).crashed


@pytest.mark.parametrize(
    ("head", "move"), [((9, 4), "right"), ((4, 0), "up"), ((0, 4), "left"), ((4, 9), "down")]
)
def test_each_wall_kills_unless_instincts_are_on(head, move):
    state = position([head], move, (5, 5))
    assert Snake().step(state, prefer(move), KEY).crashed
    assert not Snake(instincts=True).step(state, prefer(move), KEY).crashed


def test_a_full_board_wins():
    world = Snake(size=2)
    after = world.step(position([(1, 1), (1, 0), (0, 0)], "down", (0, 1), 2), prefer("left"), KEY)
    assert world.done(after)
    assert (bool(world.metrics(after)["won"]), int(world.metrics(after)["meals"])) == (True, 3)


def test_rewards_add_up_and_the_penalty_needs_every_way_blocked():
    world = Snake(step_reward=0.5, meal_reward=3, crash_reward=-7, boxed_in_penalty=11)
    trapped = position([(0, 0), (0, 1), (1, 1), (1, 0), (2, 0)], "up", (9, 9))
    careless = position([(0, 0), (0, 1), (0, 2), (0, 3), (0, 4)], "up", (9, 9))
    scores = [world.fitness(world.step(s, prefer("up"), KEY)) for s in (trapped, careless)]
    assert scores == [0.5 * 201 + 3 * 4 - 7 - 11, 0.5 * 201 + 3 * 4 - 7]


@pytest.mark.parametrize(("gap", "paid"), [(4, 8), (5, 3)])
def test_roaming_pays_for_new_cells_and_for_laps_as_long_as_the_gap(gap, paid):
    world = Snake(step_reward=0, roaming_reward=0.5, roaming_gap=gap)
    state = SnakeState(*(leaf[0] for leaf in world.reset(KEY[None], 1)))
    state = state._replace(food=state.food * 0)
    for move in [*MOVES] * 2:
        state = world.step(state, prefer(move), KEY)
    assert world.fitness(state) == 0.5 * paid


@pytest.mark.parametrize(
    "setting", [{"size": 1}, {"meal_energy": 0}, {"meal_reward": torch.nan}, {"senses": "x"}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        Snake(**setting)
