import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.xor import Xor

WORLD = Xor()


def play(answer, seed=0):
    key, asked = random.seed_key(seed), []
    state = tree_map(lambda leaf: leaf[0], WORLD.reset(key[None], 1))
    while not WORLD.done(state):
        asked.append(tuple(WORLD.observe(state)["bits"].tolist()))
        state = WORLD.step(state, torch.tensor([float(answer(*asked[-1]))]), key)
    return state, tuple(asked)


@pytest.mark.parametrize(
    ("answer", "fitness", "right", "solved"),
    [
        (lambda a, b: a != b, 4, 4, True),
        (lambda a, b: 7 if a != b else -7, 4, 4, True),
        (lambda a, b: 0.85 if a != b else 0.15, 3.91, 4, True),
        (lambda a, b: 0.8 if a != b else 0.2, 3.84, 4, False),
        (lambda a, b: a or b, 3, 3, False),
        (lambda a, b: 0.5, 3, 0, False),
    ],
)
def test_fitness_is_four_less_the_squared_error(answer, fitness, right, solved):
    state, _ = play(answer)
    assert WORLD.fitness(state) == pytest.approx(fitness)
    assert WORLD.metrics(state) == {"right": right, "solved": solved}


def test_each_case_comes_once_in_an_order_that_cannot_be_learnt():
    orders = {play(max, seed)[1] for seed in range(120)}
    assert len(orders) == 24
    assert {tuple(sorted(order)) for order in orders} == {((0, 0), (0, 1), (1, 0), (1, 1))}
