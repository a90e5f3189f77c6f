"""neat-python on cart-pole and Flappy Bird, whose rules are inlined in Python as its users do."""

import math
import multiprocessing
import random
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import neat

Act = Callable[[list[float]], list[float]]


def cartpole(act: Act, chance: random.Random) -> tuple[float, int]:
    """An episode's fitness and steps. The inputs are scaled as our recipe scales them."""
    x, speed, angle, spin = (chance.uniform(-0.05, 0.05) for _ in range(4))
    steps = 0
    while steps < 500 and abs(x) <= 2.4 and abs(angle) <= 0.20943951:
        left, right = act([0.5 * x, speed, 10 * angle, 2 * spin])
        sin, cos = math.sin(angle), math.cos(angle)
        free = ((10 if right > left else -10) + 0.05 * spin * spin * sin) / 1.1
        turning = (9.8 * sin - cos * free) / (0.5 * (4 / 3 - cos * cos / 11))
        x, speed = x + 0.02 * speed, speed + 0.02 * (free - turning * cos / 22)
        angle, spin = angle + 0.02 * spin, spin + 0.02 * turning
        steps += 1
    return steps, steps


def flappy(act: Act, chance: random.Random) -> tuple[float, int]:
    y, velocity, pipe_x, pipes, steps = 244.0, -9.0, 488.0, 0, 0
    gaps = [chance.randrange(80, 222) for _ in range(3)]
    while True:
        passed = pipe_x + 52 <= 57
        ahead = pipe_x + 144 * passed - 57
        gap, second_gap = gaps[passed] + 38 - y, gaps[passed + 1] + 38 - y
        if y >= 380 or (ahead < 34 and abs(gap) > 38):
            return pipes - math.hypot(max(ahead, 0), gap) / 1000, steps
        if pipes >= 200:
            return pipes, steps
        [flap] = act([0.1 * velocity, 0.015 * (min(ahead, 92) - 20), 0.03 * gap, 0.01 * second_gap])
        velocity = -9.0 if flap > 0 and y > -48 else min(velocity + 1, 10)
        y, pipe_x, steps = y + velocity, pipe_x - 4, steps + 1
        pipes += pipe_x <= 48 < pipe_x + 4
        if pipe_x < -52:
            pipe_x, gaps = pipe_x + 144, [*gaps[1:], chance.randrange(80, 222)]


TASKS = {"cartpole": (cartpole, 4, 2), "flappy": (flappy, 4, 1)}  # with inputs and outputs


def _config(inputs: int, outputs: int, population: int) -> neat.Config:
    """The rates of its XOR example. Nodes are tanh, and the first networks are as small as ours."""
    genome: dict[str, Any] = {
        **{"num_inputs": inputs, "num_outputs": outputs, "num_hidden": 0, "feed_forward": True},
        "initial_connection": "full_direct",
        **{"compatibility_disjoint_coefficient": 1.0, "compatibility_weight_coefficient": 0.5},
        **{"conn_add_prob": 0.5, "conn_delete_prob": 0.5},
        **{"node_add_prob": 0.2, "node_delete_prob": 0.2},
        **{"enabled_default": True, "enabled_mutate_rate": 0.01},
    }
    for gene, only in ("activation", "tanh"), ("aggregation", "sum"):
        genome |= {f"{gene}_default": only, f"{gene}_options": only, f"{gene}_mutate_rate": 0}
    keys = "init_mean", "init_stdev", "mutate_rate", "mutate_power", "replace_rate"
    numbers = {"weight": (0, 1, 0.8, 0.5, 0.1), "bias": (0, 1, 0.7, 0.5, 0.1)}
    for gene, values in (numbers | {"response": (1, 0, 0, 0, 0)}).items():
        own = dict(zip(keys, values, strict=True), min_value=-30, max_value=30)
        genome |= {f"{gene}_{key}": value for key, value in own.items()}
    sections = {
        "NEAT": {
            **{"pop_size": population, "fitness_criterion": "max", "fitness_threshold": 0},
            **{"no_fitness_termination": True, "reset_on_extinction": False, "seed": 0},
        },
        "DefaultGenome": genome,
        "DefaultSpeciesSet": {"compatibility_threshold": 3.0},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": 20,
            "species_elitism": 2,
        },
        "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2},
    }
    lines = (
        line
        for name, section in sections.items()
        for line in (f"[{name}]", *(f"{key} = {value}" for key, value in section.items()))
    )
    kinds = (
        neat.DefaultGenome,
        neat.DefaultReproduction,
        neat.DefaultSpeciesSet,
        neat.DefaultStagnation,
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config")).write_text("\n".join(lines))
        return neat.Config(*kinds, str(path))


_steps: Any = None  # a count that the evaluator's processes share


def _share(steps: Any) -> None:
    global _steps
    _steps = steps


def _fitness(task: str, genome: Any, config: neat.Config) -> float:
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    fitness, steps = TASKS[task][0](network.activate, random.Random(genome.key))
    with _steps.get_lock():
        _steps.value += steps
    return fitness


class Evolution(ExitStack):
    """With several `processes` it uses the package's `ParallelEvaluator`."""

    def __init__(self, task: str, population: int, processes: int) -> None:
        super().__init__()
        self._population = neat.Population(_config(*TASKS[task][1:], population))
        self._fitness = partial(_fitness, task)
        _share(multiprocessing.Value("q"))
        self._evaluate = self._in_turn
        if processes > 1:
            self.enter_context(patch("neat.parallel.tqdm", lambda jobs, total: jobs))  # no bar
            pool = neat.ParallelEvaluator(processes, self._fitness, None, _share, (_steps,))
            self._evaluate = self.enter_context(pool).evaluate

    def run(self, generations: int) -> int:
        """Gives the steps of all its episodes so far."""
        self._population.run(self._evaluate, generations)
        return _steps.value

    def _in_turn(self, genomes: list[tuple[int, Any]], config: neat.Config) -> None:
        for _, genome in genomes:
            genome.fitness = self._fitness(genome, config)
