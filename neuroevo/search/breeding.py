"""Selection, crossover and mutation for a whole generation at once."""

import math
from typing import Literal

import torch
from torch import Generator, Tensor

Selection = Literal["truncation", "tournament", "roulette", "paired"]
Crossover = Literal["uniform", "weighted", "one_point", "none"]
Mutation = Literal["gaussian", "uniform_add", "uniform_replace"]


def select(
    kind: Selection, scores: Tensor, count: int, tournament_size: int, generator: Generator
) -> Tensor:
    """`[2, count]` indices of parents among `scores`, which are sorted from best to worst."""
    if kind == "paired":
        return (torch.arange(count, device=scores.device) % len(scores)).expand(2, count)
    if kind == "roulette":
        return torch.multinomial(weights(scores), 2 * count, True, generator=generator).view(2, -1)
    shape = (tournament_size if kind == "tournament" else 1, 2, count)
    entrants = torch.randint(len(scores), shape, generator=generator, device=scores.device)
    return entrants.amin(0) if kind == "tournament" else entrants[0]


def weights(scores: Tensor) -> Tensor:
    """In proportion to the scores, or to the lead over the worst if that is negative."""
    lead = scores / 2 - scores.min().clamp(max=0) / 2  # halved, so that it cannot overflow
    return lead / lead.max().clamp(min=1e-30) + 1e-9


def cross(
    kind: Crossover, children: Tensor, mates: Tensor, scores: Tensor, generator: Generator
) -> None:
    """Gives `children`, copies of their first parents, genes of their `mates`, which are spoilt.

    `scores` is `[2, children]`: those of the first parents and of the mates.
    """
    count, genes = children.shape
    device = children.device
    if kind == "uniform":  # one random bit for each gene, spread over the gene's 32 bits
        words = torch.empty(-(-count * genes // 32), 1, dtype=torch.int32, device=device)
        words.random_(-(2**31), 2**31, generator=generator)
        mask = words << torch.arange(32, dtype=torch.int32, device=device)
        mask = mask.bitwise_right_shift_(31).flatten()[: count * genes].view(count, genes)
    elif kind == "weighted":
        lots = torch.rand(count, genes, generator=generator, device=device)
        shares = weights(scores)
        mask = (lots < (shares[1] / shares.sum(0))[:, None]).int().neg_()
    else:
        cuts = torch.randint(1, max(genes, 2), (count, 1), generator=generator, device=device)
        mask = (torch.arange(genes, device=device) >= cuts).int().neg_()
    # Blending the bits is several times faster on a CPU than torch.where with a random mask.
    ours, theirs = children.view(torch.int32), mates.view(torch.int32)
    ours ^= theirs.bitwise_xor_(ours).bitwise_and_(mask)


def mutate(
    kind: Mutation,
    genomes: Tensor,
    rate: float | Tensor,
    scale: float,
    shift: float,
    generator: Generator,
) -> None:
    """Changes each gene with probability `rate`, in place. Each genome may have its own rate."""
    genes = genomes.view(-1)
    if isinstance(rate, Tensor):
        lots = torch.rand(genomes.shape, generator=generator, device=genomes.device)
        places = (lots < rate[:, None]).view(-1).nonzero()[:, 0]
    else:
        places = _sample_places(len(genes), rate, generator)
    noise = draw(kind == "gaussian", genes.new_empty(len(places)), scale, generator).add_(shift)
    if kind == "uniform_replace":
        genes.index_copy_(0, places, noise)
    else:
        genes.index_add_(0, places, noise)


def draw(gaussian: bool, out: Tensor, scale: float, generator: Generator) -> Tensor:
    """Fills `out` with Gaussian noise of deviation `scale`, or uniform noise within ±`scale`."""
    if gaussian:
        return out.normal_(0, scale, generator=generator)
    return out.uniform_(-scale, scale, generator=generator)


def _sample_places(total: int, rate: float, generator: Generator) -> Tensor:
    """Draws the geometric gaps between mutated genes, so untouched genes cost nothing."""
    if rate in (0, 1):
        return torch.arange(round(total * rate), device=generator.device)
    enough = math.ceil(total * rate + 8 * math.sqrt(total * rate) + 8)
    lots = torch.rand(enough, generator=generator, device=generator.device)
    skipped = lots.log_().div_(min(math.log1p(-rate), -1e-30)).clamp_(max=2 * total).long()
    places = skipped.add_(1).cumsum_(0).sub_(1)
    return places[: int(torch.searchsorted(places, total))]
