import pytest
import torch

from envs_torch import random
from envs_torch.race import Race
from envs_torch.race.car import ACTIONS
from envs_torch.sheepdog import Sheepdog
from envs_torch.sheepdog.state import DOG_SPEED
from envs_torch.snake import Snake


def after(world, *moves):
    key = random.seed_key(1)
    state = torch.utils._pytree.tree_map(lambda leaf: leaf[0], world.reset(key[None], 1))
    for keys in moves:
        state = world.step(state, world.controls.action(state, keys), key)
    return state


@pytest.mark.parametrize(
    ("moves", "head"),
    [
        ([[]], [6, 5]),
        ([["ArrowUp"], []], [5, 3]),
        ([["ArrowUp"], ["ArrowLeft"]], [4, 4]),
        ([["ArrowDown"], ["ArrowUp"]], [5, 7]),  # the reverse counts as no key
    ],
)
@pytest.mark.parametrize("senses", ["basic", "relative"])
def test_the_snake_turns_as_told_and_otherwise_keeps_on(moves, head, senses):
    assert after(Snake(senses=senses), *moves).head.tolist() == head


@pytest.mark.parametrize("senses", ["basic", "keen"])
def test_the_dog_runs_walks_and_rests_in_the_axes_of_the_screen(senses):
    world = Sheepdog(senses=senses, turn_limit=3.14)
    start = after(world).dog.position

    def stride(*keys):
        return (after(world, keys).dog.position - start).tolist()

    assert stride() == pytest.approx([0, 0], abs=1e-5)
    assert stride("ArrowUp", "Space") == pytest.approx([x / 2 for x in stride("ArrowUp")], abs=1e-5)
    assert sum(x * x for x in stride("ArrowUp")) == pytest.approx(DOG_SPEED**2, rel=1e-3)
    wish = after(world, *[["ArrowUp", "ArrowRight"]] * 25).dog.wish
    assert wish.tolist() == pytest.approx([0.707, -0.707], abs=0.05)


def test_every_action_of_the_race_has_a_key():
    world = Race(races=1)
    start, controls = after(world), world.controls
    chosen = {ACTIONS[controls.action(start, [key])]: key for key in controls.keys}
    assert chosen == {action: key for key, action in controls.keys.items()}
    assert set(chosen) == set(ACTIONS)
    assert after(world, ["w"]).run.speed == start.car.light_gain
