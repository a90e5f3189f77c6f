"""The original's 24 trained networks, each on the bed that it was saved from."""

import torch

from envs_torch.bees import Bees
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.mlp import MLP


def read_genome(path):
    numbers = [float(line) for line in path.read_text().split()]
    return torch.tensor(numbers[63:] + numbers[61:63])


def test_the_original_networks_collect_most_flowers_and_random_ones_do_not(reference_data):
    trained = [read_genome(reference_data / "bees" / f"bee-model{bed}.ai") for bed in range(24)]
    untrained = torch.rand(24, 122, generator=torch.Generator().manual_seed(0)) - 0.5
    world = Bees(genomes="per_bee", first_day=4200)
    engine = Engine(world, MLP(world, hidden=(), output_activation="tanh"), "fused")
    days = engine.reset(episode_keys(0, Stream.TEST, 200))
    collected = engine.play(torch.cat([torch.stack(trained), untrained]), days).metrics["collected"]
    assert collected[0].mean() >= 110
    assert collected[24].mean() < 20
