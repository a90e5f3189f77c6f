"""EvoJAX's slime volleyball."""

from functools import partial

from scripts.benchmark.probes.peers import SECONDS, _evojax_generation, _jax
from scripts.benchmark.probes.timing import Read, median_seconds


def evojax(device: str, population: int, episodes: int, hidden: int) -> Read:
    _jax(device)
    from scripts.peers.evojax_volley import make_training

    manager, search, steps = make_training(population, episodes, hidden)
    advance = partial(_evojax_generation, search, lambda x: manager.eval_params(x, False)[0])
    advance()
    return lambda: {"seconds": median_seconds(advance, 3 * SECONDS), "steps": steps}
