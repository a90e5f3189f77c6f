"""Crossover and mutation, written for one child and compiled to breed all jobs' in one launch."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch import random
from neuroevo.blame import blaming
from neuroevo.compiler.kernel import Kernel, target_for
from neuroevo.engines import KernelMismatchError
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.hardware import torch_threads
from neuroevo.engines.transfer import moved
from neuroevo.search.joining import joined
from neuroevo.search.own import as_genomes, seeded
from neuroevo.search.search import Searcher, Task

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
    threads: int


class Order(NamedTuple):
    """Children that are yet to be bred. Orders of one method are bred in one launch."""

    method: _Method
    parents: Tensor
    lots: np.ndarray  # for each child: its two parents' rows, and its key
    odds: np.ndarray


class BreedingSearcher(Searcher):
    """Its `ask` has two halves, so that a sweep can breed all its jobs' children between them."""

    def ask(self, seed: int) -> Tensor:
        return self.adopt(filled(self.plan(seed)))

    @abstractmethod
    def plan(self, seed: int) -> Order | Tensor:
        """The next genomes, or the order for them."""

    @abstractmethod
    def adopt(self, genomes: Tensor) -> Tensor:
        """Takes the next genomes, and gives those that are to play."""


class Breeder:
    """The first of `variation` and the policy that has a `cross` or a `mutate` supplies it."""

    def __init__(
        self, task: Task, crossover: Crossover, mutation: Mutation, variation: object = None
    ) -> None:
        origin, threads = task.origin, torch.get_num_threads()
        self._method = _Method(crossover, mutation, len(origin), origin.device, task.fused, threads)
        self._cross, self._mutate = (
            getattr(variation, name, None) or getattr(task.policy, name, None)
            for name in ("cross", "mutate")
        )
        _kernel(self._method._replace(threads=0))  # compiling must precede the clock

    @property
    def has_own_operators(self) -> bool:
        return bool(self._cross or self._mutate)

    def order(
        self,
        parents: Tensor,
        pairs: np.ndarray,
        odds: Odds,
        chance: np.random.Generator,
        copies: int = 0,
    ) -> Order | Tensor:
        """A child for each column of `pairs`, which holds `[2, children]` rows of `parents`.

        The first `copies` are their parent unchanged, and must have a rate of 0.
        """
        if not self.has_own_operators:
            return self._order(parents, pairs, odds, chance)
        rows, own = torch.from_numpy(pairs), np.tile(np.arange(pairs.shape[1]), (2, 1))
        rate = torch.tensor(odds.rate).float().expand(pairs.shape[1])[:, None].to(parents.device)
        if self._cross:
            children = _varied(self._cross, chance, parents[rows[0]], parents[rows[1]])
        else:
            [children] = breed([self._order(parents, pairs, odds._replace(rate=0.0), chance)])
        if self._mutate:
            children = _varied(self._mutate, chance, children, rate)
        else:
            [children] = breed([self._order(children, own, odds, chance)])
        return torch.cat([parents[rows[0, :copies]], children[copies:]])

    def around(
        self, genome: Tensor, count: int, odds: Odds, chance: np.random.Generator
    ) -> Order | Tensor:
        """The genome itself, then mutants of it."""
        odds = odds._replace(rate=odds.rate * (np.arange(count) > 0))
        return self.order(genome[None], np.zeros((2, count), np.int64), odds, chance, copies=1)

    def _order(
        self, parents: Tensor, pairs: np.ndarray, odds: Odds, chance: np.random.Generator
    ) -> Order:
        lots = np.empty((pairs.shape[1], 3), np.int64)
        lots[:, :2], lots[:, 2] = pairs.T, chance.bit_generator.random_raw(len(lots)).view(np.int64)
        table = np.empty((len(lots), len(odds)), np.float32)
        for column, values in enumerate(odds):
            table[:, column] = values
        return Order(self._method, parents, lots, table)


def _varied(
    operator: Callable[..., Any], chance: np.random.Generator, genomes: Tensor, other: Tensor
) -> Tensor:
    name = operator.__qualname__
    with blaming(name), seeded(int(chance.integers(2**32))):
        return as_genomes(operator(genomes, other), genomes[0], name, len(genomes))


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


def filled(plan: Order | Tensor) -> Tensor:
    return breed([plan])[0] if isinstance(plan, Order) else plan


def breed(orders: Sequence[Order]) -> tuple[Tensor, ...]:
    """Each order's children. They are the same in any company."""
    with torch_threads(orders[0].method.threads):
        return _breed(orders[0].method._replace(threads=0), orders)


def _breed(method: _Method, orders: Sequence[Order]) -> tuple[Tensor, ...]:
    counts = [len(order.lots) for order in orders]
    all_lots = np.concatenate([order.lots for order in orders])
    offsets = np.cumsum([0, *(len(order.parents) for order in orders[:-1])])
    all_lots[:, :2] += np.repeat(offsets, counts)[:, None]
    all_odds = np.concatenate([order.odds for order in orders])
    lots, odds = moved([torch.from_numpy(all_lots), torch.from_numpy(all_odds)], method.device)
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
