"""The rules that neat-python plays in the benchmark are those of our worlds."""

import random
import statistics

import pytest
import torch

import neuroevo

pytest.importorskip("neat")

from scripts.peers.neat_python import TASKS, Evolution

PLAYERS = {  # middling ones, whose scores any change of the rules would move
    "cartpole": torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 0.02]]),
    "flappy": torch.tensor([[0.3, 0, -1, 0]]),
}


@pytest.mark.parametrize("task", TASKS)
def test_a_player_lasts_as_long_in_both(task):
    weights, bias = PLAYERS[task], -0.7 * (task == "flappy")
    scorer = neuroevo.scorer("policy.hidden=[]", env=task, episodes=400)
    genome = torch.cat([weights.flatten(), torch.full((len(weights),), bias)])
    ours = scorer(genome[None]).steps.item() / 400
    rows = weights.tolist()

    def act(inputs):
        return [bias + sum(a * b for a, b in zip(row, inputs, strict=True)) for row in rows]

    theirs = [TASKS[task][0](act, random.Random(seed))[1] for seed in range(400)]
    assert 20 < ours < 0.8 * scorer.subject(genome).world.max_steps
    assert abs(statistics.mean(theirs) - ours) < 4 * statistics.stdev(theirs) / 200**0.5


@pytest.mark.parametrize("processes", [1, 2])
def test_each_of_its_evaluators_counts_steps(processes):
    with Evolution("cartpole", 20, processes) as evolution:
        assert 20 * 8 <= evolution.run(1) < evolution.run(1)
