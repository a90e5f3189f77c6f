"""EvoTorch the ordinary way: a vectorised fitness function that steps an eager world."""

from collections.abc import Callable

import torch
from torch import Tensor

from envs_torch.control import select
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.game import Game, Progress
from neuroevo.search.startup import import_evotorch

import_evotorch()

from evotorch import Problem  # noqa: E402
from evotorch.algorithms import PGPE  # noqa: E402


def generation(game: Game, population: int, episodes: int, device: str) -> Callable[[], int]:
    """Each call is a step of PGPE, and gives its live steps."""
    keys, live_steps = episode_keys(0, Stream.TRAINING, episodes), []

    def step(genome: Tensor, before: Progress) -> tuple[Progress, Tensor]:
        after = select(game.running(before), game.step(genome, before), before)
        return after, game.running(after)

    step_all = torch.vmap(torch.vmap(step, in_dims=(None, 0)))

    def fitness(genomes: Tensor) -> Tensor:
        genomes, states = genomes.as_subclass(Tensor), game.world.reset(keys, 1)
        states = type(states)(*(field.to(device) for field in states))
        progress, running = game.begin(genomes, states, keys.to(device)), torch.tensor(True)
        with torch.device(device):
            while running.any():
                progress, running = step_all(genomes, progress)
            scores = torch.vmap(torch.vmap(game.score))(progress)
        live_steps.append(int(scores.steps.sum()))
        return scores.fitness.mean(1)

    problem = Problem(
        "max",
        fitness,
        solution_length=game.policy.genes,
        initial_bounds=(0.0, 0.0),
        vectorized=True,
        device=device,
        seed=0,
    )
    searcher = PGPE(
        problem,
        popsize=population,
        stdev_init=0.1,
        center_learning_rate=0.05,
        stdev_learning_rate=0.1,
    )

    def advance() -> int:
        searcher.step()
        return live_steps[-1]

    return advance
