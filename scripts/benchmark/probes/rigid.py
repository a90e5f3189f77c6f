"""Steps per CPU second on one thread, with a champion in the loop: ours, and EnvPool's."""

import time
from collections.abc import Callable
from statistics import median

import torch

import neuroevo
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.engine import Engine
from scripts.benchmark.probes.timing import Read
from scripts.benchmark.probes.workloads import config_of

GENOMES, EPISODES = 32, 8
ENVIRONMENTS, POOL_STEPS = 64, 400
REPEATS = 3


def ours(device: str, world: str, judged: bool) -> Read:
    """In the recipe's training world, or with all of Box2D's iterations. Resets are counted."""
    torch.set_num_threads(1)
    subject, trained_in = neuroevo.load(f"champion:{world}"), config_of([f"env={world}"]).world
    engine = Engine(trained_in.for_evaluation() if judged else trained_in, subject.policy)
    genomes, keys = subject.genome.repeat(GENOMES, 1), episode_keys(0, Stream.TEST, EPISODES)
    # Unlike genomes, as in a population. Alike episodes would take the same branches.
    genomes += 0.01 * torch.randn(genomes.shape, generator=torch.Generator().manual_seed(0))
    return _reading(lambda: int(engine.play(genomes, engine.reset(keys)).steps.sum()))


def envpool(device: str, world: str) -> Read:
    from scripts.peers.envpool_box2d import player

    torch.set_num_threads(1)
    subject = neuroevo.load(f"champion:{world}")
    task = type(subject.world).TWIN  # type: ignore[attr-defined]
    return _reading(player(task, subject, ENVIRONMENTS, POOL_STEPS))


def _reading(play: Callable[[], int]) -> Read:
    def rate() -> float:
        began = time.process_time()  # which counts EnvPool's own thread too
        return play() / (time.process_time() - began)

    play()
    return lambda: {"rate": median(rate() for _ in range(REPEATS))}
