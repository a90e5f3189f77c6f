"""Gives a new run its recipe's GPU sizes, where they apply. No timing plays a part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from neuroevo import text
from neuroevo.config.catalog import Catalog
from neuroevo.config.gpu_sizes import (
    Sizes,
    is_population,
    is_size,
    not_overruled,
    sizes_in,
    with_sizes,
)
from neuroevo.config.layers import Layer, chosen
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, config_of, episodes_bytes, layers_of
from neuroevo.search import Search
from neuroevo.search.memory import search_bytes

# For the search and the first states. It suits a card of 2 GB, so all cards choose alike.
MAX_BYTES = 2**28


def compose_sized(user: Layer, catalog: Catalog, engines: Engines) -> Config:
    """`compose`, at the sizes for the place where the run will play."""
    given = layers_of(user, catalog)
    sizes = [not_overruled(sizes_in(layer), given[n:]) for n, layer in enumerate(given, 1)]
    usual = config_of(given, catalog)
    asked, refusal = usual.run.sized_for, ""
    if asked == "auto" and user.get("experiment"):  # which repeats a result, at its own sizes
        sizes[:2] = {}, {}
    if asked == "cpu" or (asked == "auto" and not (any(sizes) and _on_gpu(usual, engines))):
        return _marked(usual, "cpu")
    for trial in _shrinking(sizes, usual):
        try:
            config = config_of([*map(with_sizes, given, trial)], catalog)
        except UserError as error:
            refusal = refusal or f" As written, gpu_sizes is refused: {error}"
            continue
        if _fits(config, given) and size_of(config) != size_of(usual):
            notice = f"Sized for a GPU: {size_of(config)}. sized_for=cpu gives {size_of(usual)}."
            return _marked(config, "gpu", notice + refusal)
    notice = f"No GPU sizes apply under these settings, so it has {size_of(usual)}.{refusal}"
    return _marked(usual, "cpu", notice if any(sizes) or asked == "gpu" else "")


def size_of(config: Config) -> str:
    populations = " + ".join(f"{own.search.population:,}" for own in config.by_role.values())
    return f"{populations} genomes × {text.plural(config.run.episodes, 'episode')}"


def _on_gpu(config: Config, engines: Engines) -> bool:
    """Whether it fuses there. A fallback would crawl at a GPU's sizes, or run out of memory."""
    if config.run.torch_device.type == "cpu":
        return False
    try:
        engine = engines.get(config.world, config.policy, config.run)
    except Exception:  # the run meets the error again, and reports it
        return False
    return engine.name == "fused" and engine.device.type == "cuda"


def _shrinking(sizes: Sequence[Sizes], usual: Config) -> Iterator[list[Sizes]]:
    """As written, and then the sizes alone, with the populations halved again and again.

    Those are multiples of the usual ones, so that they are even if those are, and fill the teams.
    """

    def halved(key: str, size: int, times: int) -> int:
        role = key.split(".")[1] if key.startswith("roles.") else ""
        unit = usual.roles.get(role, usual).search.population
        return min(size, max(1, (size >> times) // unit) * unit) if is_population(key) else size

    yield list(sizes)
    last, alone = None, [{key: own[key] for key in own if is_size(key)} for own in sizes]
    for times in count():
        trial = [{key: halved(key, size, times) for key, size in own.items()} for own in alone]
        if trial == last:
            return
        yield (last := trial)


def _fits(config: Config, given: Sequence[Layer]) -> bool:
    needed = episodes_bytes(config.world, config.run.episodes)
    intended = {chosen("search", given[: n + 1]) for n, own in enumerate(given) if sizes_in(own)}
    for own in config.by_role.values():
        if not (_scales(own.search) or own.names["search"] in intended):
            return False
        needed += search_bytes(own.search, own.policy.genes, config.run.episodes)
    return needed <= MAX_BYTES


def _scales(search: Search) -> bool:
    """Whether it is known to work on the device, at a cost in proportion to the population.

    EvoTorch's own CMA-ES, for one, holds population × genes² numbers.
    """
    shipped = type(search).__module__.startswith("neuroevo.")
    return shipped and not search.MATRICES and not search.POLICY


def _marked(config: Config, choice: str, notice: str = "") -> Config:
    run = replace(config.run, sized_for=choice)  # type: ignore[arg-type]
    roles = {role: replace(own, run=run) for role, own in config.roles.items()}
    return replace(config, run=run, roles=roles, notice=notice)
