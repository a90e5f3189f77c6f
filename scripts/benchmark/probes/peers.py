"""The peers. Each is imported by its own probe, so that a missing one costs only its own rows."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import neuroevo
from neuroevo.engines.game import Game
from scripts.benchmark.jobs import Reading, cores
from scripts.benchmark.probes.timing import Read, median_rate, median_seconds, now, repeated, timed
from scripts.benchmark.probes.workloads import config_of
from scripts.peers.setups import SETUPS

UNROLLS = {"cpu": (1,), "cuda": (1, 10)}  # of a scan; the fastest counts
SECONDS = 2.0  # of repeats, for each figure
TEST_EVERY, TEST_EPISODES = 5, 128


def _jax(device: str) -> Any:
    import jax

    from scripts.peers import xla

    xla.use(device, cores())
    return jax


def _evojax_generation(search: Any, evaluate: Callable[[Any], Any]) -> None:
    # Scores left on several devices would make the next two generations compile again.
    search.tell(np.asarray(evaluate(search.ask())))
    search.best_params.block_until_ready()


def evojax(device: str, task: str, population: int, steps: int) -> Read:
    """A generation's seconds, which no genome changes, since EvoJAX simulates every step."""
    began = now()
    jax = _jax(device)
    from scripts.peers.evojax_tasks import make_manager, make_search

    manager = make_manager(task, population, SETUPS[task].episodes, steps)
    search = make_search(task, population)
    advance = partial(_evojax_generation, search, lambda x: manager.eval_params(x, False)[0])
    advance()
    first = now() - began
    played = {"task": task, "population": population, "steps": steps, "first_seconds": first}

    def refuse_compiling(event: str, seconds: float, **details: object) -> None:
        if "backend_compile" in event:
            raise RuntimeError("EvoJAX compiled while it was being timed")

    jax.monitoring.register_event_duration_secs_listener(refuse_compiling)
    return lambda: played | {"seconds": median_seconds(advance, SECONDS)}


def evojax_learning(device: str, task: str, seeds: int, seconds: float) -> Read:
    """The generations that EvoJAX's own search takes to its pass mark, within `seconds` a seed.

    The hand-written rollouts stand in for its own, which are many times slower.
    """
    jax = _jax(device)
    from scripts.peers.evojax_tasks import make_search
    from scripts.peers.jax_by_hand import player

    setup, play = SETUPS[task], player(task)
    copies = jax.device_count()

    def read_seed(seed: int) -> Reading:
        search, key = make_search(task, setup.population, seed), jax.random.key(seed)
        generations, spent, score = 0, 0.0, -float("inf")
        while score < setup.pass_mark and spent < seconds:
            key, own, *tests = jax.random.split(key, 2 + TEST_EPISODES // setup.episodes)
            evaluate = partial(lambda key, genomes: play(genomes, key)[0].mean(1), own)
            spent += timed(partial(_evojax_generation, search, evaluate))[0]
            generations += 1
            if generations % TEST_EVERY == 0 or spent >= seconds:
                centre = jax.numpy.stack([search.best_params] * copies)
                score = statistics.mean(float(play(centre, one)[0].mean()) for one in tests)
        return {"generations": generations, "score": score, "passed": score >= setup.pass_mark}

    return lambda: {"seeds": [read_seed(seed) for seed in range(seeds)]}


def evojax_live_steps(device: str, task: str, generations: int) -> Read:
    """In a run of EvoJAX's own search. The hand-written rollouts stand in, as above."""
    jax = _jax(device)
    from scripts.peers.evojax_tasks import make_search
    from scripts.peers.jax_by_hand import player

    search, play, steps = make_search(task, SETUPS[task].population), player(task), 0
    for key in jax.random.split(jax.random.key(0), generations):
        fitness, live = play(search.ask(), key)
        search.tell(np.asarray(fitness.mean(1)))
        steps += int(live.sum())
    return lambda: {"steps": steps, "generations": generations}


def expert(device: str, task: str, population: int) -> Read:
    """Generations from a zero centre, as a run begins, and from our champion."""
    jax = _jax(device)
    from scripts.peers import genomes, jax_by_hand

    champion = genomes.parameters(task, neuroevo.load(f"champion:{task}"))
    starts = {
        "random": jax_by_hand.first_search(task, 0 * champion),
        "trained": jax_by_hand.first_search(task, champion),
    }
    variants = [
        jax_by_hand.generation(task, population, unroll).lower(starts["random"]).compile()
        for unroll in UNROLLS[device]
    ]

    def read_variant(advance: Callable, start: Any) -> Reading:
        def generation() -> int:
            return int(jax.block_until_ready(advance(start))[1])

        if device == "cuda":
            generation()
        seconds, steps = zip(*repeated(generation, SECONDS), strict=True)
        return {"seconds": statistics.median(seconds), "steps": steps[0]}

    return lambda: {
        name: min((read_variant(one, start) for one in variants), key=lambda one: one["seconds"])
        for name, start in starts.items()
    }


def jumanji(device: str, population: int, steps: int) -> Read:
    jax = _jax(device)
    from scripts.peers import genomes, jumanji_snake

    key, shape = jax.random.key(0), (population, genomes.genes(jumanji_snake.SIZES))
    networks = jax.random.normal(key, shape)

    def seconds_for(play: Callable) -> Callable[[], float]:
        play(networks, key).block_until_ready()
        return lambda: median_seconds(lambda: play(networks, key).block_until_ready(), SECONDS)

    variants = [seconds_for(jumanji_snake.player(steps, unroll)) for unroll in UNROLLS[device]]
    return lambda: {"rate": population * steps / min(seconds() for seconds in variants)}


def evotorch(device: str, words: str) -> Read:
    from scripts.peers.evotorch_plain import generation

    config = config_of(words.split())
    game = Game(config.world, config.policy)
    generation(game, 2, 1, device)()
    advance = generation(game, config.search.population, config.run.episodes, device)
    return lambda: {"rate": median_rate(advance, SECONDS)}
