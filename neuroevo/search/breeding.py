"""Crossover and mutation, written for one child and compiled to breed all jobs' in one launch."""

from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch import random
from neuroevo.compiler.kernel import Kernel, target_for
from neuroevo.engines import KernelMismatchError
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.hardware import torch_threads
from neuroevo.lockstep import Stage, joined, jointly
from neuroevo.search.search import Task

Crossover = Literal["uniform", "weighted", "one_point", "none"]
Mutation = Literal["gaussian", "uniform_add", "uniform_replace"]

EAGER_GENES = 2**24  # at once; eager torch takes many times their memory


class Odds(NamedTuple):
    """Each is one number, or one for each child."""

    rate: float | np.ndarray  # of mutation, per gene
    scale: float  # the deviation of Gaussian noise, or the half-width of uniform
    shift: float = 0.0  # the noise's mean
    mate_share: float | np.ndarray = 0.5  # of the genes, where each is drawn for by itself


class _Method(NamedTuple):
    crossover: Crossover
    mutation: Mutation
    genes: int
    device: torch.device
    compiled: bool


class _Order(NamedTuple):
    parents: Tensor
    lots: np.ndarray  # for each child: its two parents' rows, and its key
    odds: np.ndarray


class Breeder:
    def __init__(self, task: Task, crossover: Crossover, mutation: Mutation) -> None:
        origin = task.origin
        self._method = _Method(crossover, mutation, len(origin), origin.device, task.fused)
        self._threads = torch.get_num_threads()
        _kernel(self._method)  # compiling must precede the clock

    def breed(
        self, parents: Tensor, pairs: np.ndarray, odds: Odds, chance: np.random.Generator
    ) -> Tensor:
        """A child for each column of `pairs`, which holds `[2, children]` rows of `parents`."""
        lots = np.empty((pairs.shape[1], 3), np.int64)
        lots[:, :2], lots[:, 2] = pairs.T, chance.bit_generator.random_raw(len(lots)).view(np.int64)
        table = np.empty((len(lots), len(odds)), np.float32)
        for column, values in enumerate(odds):
            table[:, column] = values
        with torch_threads(self._threads):
            order = _Order(parents, lots, table)
            return jointly(_breed_all, self._method, order, Stage.BREED, len)

    def around(self, genome: Tensor, count: int, odds: Odds, chance: np.random.Generator) -> Tensor:
        """The genome itself, then mutants of it."""
        odds = odds._replace(rate=odds.rate * (np.arange(count) > 0))
        return self.breed(genome[None], np.zeros((2, count), np.int64), odds, chance)


def scatter(
    origin: Tensor, count: int, gaussian: bool, scale: float, chance: np.random.Generator
) -> Tensor:
    """A first population: Gaussian noise of deviation `scale`, or uniform within ±`scale`."""
    noise = origin.new_empty(count, len(origin))
    generator = torch.Generator(origin.device).manual_seed(int(chance.integers(2**63)))
    if gaussian:
        return noise.normal_(0, scale, generator=generator).add_(origin)
    return noise.uniform_(-scale, scale, generator=generator).add_(origin)


def detached(children: Tensor) -> Tensor:
    """Apart from those of other jobs, which `torch.save` would write along with them."""
    return children.clone() if children.untyped_storage().nbytes() > children.nbytes else children


def _child(method: _Method, first: Tensor, second: Tensor, key: Tensor, odds: Tensor) -> Tensor:
    rate, scale, shift, mate_share = odds
    crossing, mutating, noise_key = random.split(key, 3)
    genes, shape = first, first.shape
    if method.crossover == "one_point":
        cut = random.integers(crossing, (), 1, max(method.genes, 2))
        genes = torch.where(torch.arange(method.genes, device=key.device) < cut, first, second)
    elif method.crossover != "none":
        genes = torch.where(random.uniform(crossing, shape) < mate_share, second, first)
    if method.mutation == "gaussian":
        noise = shift + scale * random.normal(noise_key, shape)
    else:
        noise = shift + scale * random.uniform(noise_key, shape, -1.0, 1.0)
    mutant = noise if method.mutation == "uniform_replace" else genes + noise
    return torch.where(random.uniform(mutating, shape) < rate, mutant, genes)


def _breed_all(method: _Method, orders: list[_Order]) -> tuple[Tensor, ...]:
    counts = [len(order.lots) for order in orders]
    all_lots = np.concatenate([order.lots for order in orders])
    offsets = np.cumsum([0, *(len(order.parents) for order in orders[:-1])])
    all_lots[:, :2] += np.repeat(offsets, counts)[:, None]
    lots = torch.from_numpy(all_lots).to(method.device)
    odds = torch.from_numpy(np.concatenate([order.odds for order in orders])).to(method.device)
    parents = joined([order.parents for order in orders])
    if kernel := _kernel(method):
        table, (first, second, keys) = parents[:, None], lots.T
        rows = {0: first, 1: second}
        return kernel(table, table, keys[:, None], odds[:, None], rows=rows)[:, 0].split(counts)
    children = parents.new_empty(len(lots), method.genes)
    size = max(1, EAGER_GENES // method.genes)
    for some, own, own_odds in zip(*(x.split(size) for x in (children, lots, odds)), strict=True):
        first, second, keys = own.T
        some[:] = torch.vmap(partial(_child, method))(
            parents[first], parents[second], keys, own_odds
        )
    return children.split(counts)


@lru_cache(maxsize=32)
def _kernel(method: _Method) -> Kernel | None:
    def child(*arguments: Tensor) -> tuple[Tensor, tuple]:
        return _child(method, *arguments), ()

    if not method.compiled:
        return None
    first, second = (torch.full((method.genes,), value) for value in (-1.0, 1.0))
    sample = first, second, random.seed_key(0), torch.tensor(Odds(0.5, 1.0, 0.25))
    kernel = Kernel(child, sample, target_for(method.device), method.device, picked=[0, 1])
    bred = kernel(*(part[None, None].to(method.device) for part in sample))[0, 0].cpu()
    if first_difference(_child(method, *sample), bred):
        raise KernelMismatchError("the breeding kernel and eager torch disagree")
    return kernel
