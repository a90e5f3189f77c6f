"""A peer's time means something only if it plays the same game."""

import numpy as np
import pytest
import torch

import neuroevo
from envs_torch.snake import Snake

jax = pytest.importorskip("jax")

from scripts.peers import genomes, jax_by_hand  # noqa: E402


@pytest.mark.parametrize(("task", "tolerance"), [("swingup", 8), ("waterworld", 2)])
def test_our_champions_score_as_well_in_the_hand_written_tasks(task, tolerance):
    champion = neuroevo.load(f"champion:{task}")
    network = genomes.parameters(task, champion)[None]
    fitness, steps = jax_by_hand.player(task)(network, jax.random.key(0))
    expected = champion.origin["score"]["test"]["fitness"]["mean"]
    assert float(np.median(fitness)) == pytest.approx(expected, abs=tolerance)
    assert np.median(steps) == champion.world.max_steps


def test_jumanjis_snake_senses_what_ours_does():
    pytest.importorskip("jumanji")
    from types import SimpleNamespace as Fields

    from scripts.peers import jumanji_snake

    world = Snake()
    state = type(first := world.reset(torch.tensor([3]), 1))(*(field[0] for field in first))
    state = state._replace(length=torch.tensor(6, dtype=torch.int32))
    for move in (0, 1, 1, 2, 2, 3):
        state = world.step(state, torch.eye(4)[move], torch.tensor(0))
    head, food = (Fields(col=x, row=y) for x, y in (state.head.tolist(), state.food.tolist()))
    body = jax.numpy.asarray((state.entered >= state.tail_entered).view(10, 10).numpy())
    theirs = Fields(head_position=head, fruit_position=food, body=body)
    senses = jumanji_snake.observe(theirs, int(state.heading))
    assert senses.tolist() == pytest.approx(torch.cat(list(world.observe(state).values())).tolist())
    moves = np.array(jumanji_snake.Snake.MOVES)[jumanji_snake.ITS_MOVES, ::-1]
    assert moves.tolist() == list(map(list, jumanji_snake.MOVES.values()))
