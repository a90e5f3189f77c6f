"""A search and a policy that work only with each other, as NEAT's do: choosing one chooses both."""

import math
from collections.abc import Sequence
from typing import Any

from envs_torch import World
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer
from neuroevo.errors import UserError
from neuroevo.policies import Policy
from neuroevo.policies.network import ScaledInputs
from neuroevo.search import Search

# What a recipe says of its network that is about the world, and holds for a network of any shape.
KEPT = ("input_centre", "input_scale", "output_activation")


def paired(given: Sequence[Layer], catalog: Catalog) -> list[Layer]:
    """The layers, and beneath the one that chose half a pair, one that chooses the whole."""
    for part, other, mark in ("search", "policy", "POLICY"), ("policy", "search", "SEARCH"):
        partner = getattr(catalog.find_class(part, layers.chosen(part, given)), mark, None)
        if not partner:
            continue
        names = {other: partner, part: layers.chosen(part, given)}
        depth = min(
            max(n for n in range(len(given)) if n == 0 or layers.chosen(one, given[:n]) != name)
            for one, name in names.items()
            if layers.chosen(one, given) == name
        )
        if depth:
            pair = _whole_pair(names, given[:depth], layers.chosen("env", given), catalog)
            return [*given[:depth], pair, *given[depth:]]
    return list(given)


def require_pair(policy: Policy, search: Search, names: dict[str, str]) -> None:
    """A subclass of either half counts as that half."""
    if search.POLICY and not policy.SEARCH:
        problem = f"search={names['search']} evolves only policy={search.POLICY}"
        raise UserError(f"{problem}, not policy={names['policy']}. Leave policy= out.")
    if policy.SEARCH and not search.POLICY:
        problem = f"policy={names['policy']} evolves only under search={policy.SEARCH}"
        raise UserError(f"{problem}, not search={names['search']}.")


def _whole_pair(
    names: dict[str, str], beneath: Sequence[Layer], env: str, catalog: Catalog
) -> Layer:
    below = layers.stack(beneath)
    policy: Layer = {"name": names["policy"]}
    search: Layer = {"name": names["search"]}
    if issubclass(catalog.find_class("policy", below["policy"]["name"]), ScaledInputs):
        policy |= {key: below["policy"][key] for key in KEPT if key in below["policy"]}
    least = catalog.find_class("search", names["search"]).population  # type: ignore[attr-defined]
    given = below["search"].get("population")
    if below["search"]["name"] != names["search"] and isinstance(given, int) and 0 < given < least:
        # Species need room. Where genomes play in teams, a multiple still fills them.
        world: Any = catalog.find_class("env", env)
        step = 1 if world.genome_per_agent is World.genome_per_agent else given
        search["population"] = step * math.ceil(least / step)
    return {"policy": policy, "search": search}
