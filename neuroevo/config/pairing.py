"""A search and a policy that work only with each other, as NEAT's do: choosing one chooses both."""

import math
from collections.abc import Sequence
from contextlib import suppress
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
MARKS = {"policy": ("search", "SEARCH"), "search": ("policy", "POLICY")}  # name the other half


def paired(given: Sequence[Layer], catalog: Catalog) -> list[Layer]:
    """The layers, and beneath each that takes up or drops half a pair, one for the other half."""
    env, whole = layers.chosen("env", given), [given[0]]
    unpaired = {part: layers.chosen(part, whole) for part in MARKS}
    for layer in given[1:]:
        was, now = (
            {part: layers.chosen(part, x) for part in MARKS} for x in (whole, [*whole, layer])
        )
        changed = [part for part in MARKS if now[part] != was[part]]
        pair = next(filter(None, (_pair_of(part, now[part], catalog) for part in changed)), None)
        if not any(_pair_of(part, was[part], catalog) for part in MARKS):
            unpaired = was
            whole += [_switch_to(pair, whole, env, catalog)] if pair else []
        elif changed and not pair:
            whole.append(_switch_to(unpaired, whole, env, catalog))
        whole.append(layer)
    return whole


def require_pair(policy: Policy, search: Search, names: dict[str, str]) -> None:
    """A subclass of either half counts as that half."""
    if search.POLICY and not policy.SEARCH:
        problem = f"search={names['search']} evolves only the networks of policy={search.POLICY}"
        raise UserError(f"{problem}, not policy={names['policy']}.")
    if policy.SEARCH and not search.POLICY:
        problem = f"policy={names['policy']} evolves only under search={policy.SEARCH}"
        raise UserError(f"{problem}, not search={names['search']}.")


def _class_of(part: str, name: str, catalog: Catalog) -> Any:
    """None if it cannot be loaded, which matters only if it is chosen in the end."""
    with suppress(UserError):
        return catalog.find_class(part, name) if name else None
    return None


def _pair_of(part: str, name: str, catalog: Catalog) -> dict[str, str] | None:
    other, mark = MARKS[part]
    partner = getattr(_class_of(part, name, catalog), mark, None)
    return {part: name, other: partner} if partner else None


def _switch_to(
    names: dict[str, str], beneath: Sequence[Layer], env: str, catalog: Catalog
) -> Layer:
    below = layers.stack(beneath)
    policy: Layer = {"name": names["policy"]}
    search: Layer = {"name": names["search"]}
    kinds = (_class_of("policy", one["name"], catalog) for one in (below["policy"], policy))
    if all(kind and issubclass(kind, ScaledInputs) for kind in kinds):
        policy |= {key: below["policy"][key] for key in KEPT if key in below["policy"]}
    kind, given = _class_of("search", names["search"], catalog), below["search"].get("population")
    if getattr(kind, "POLICY", None) and isinstance(given, int) and 0 < given < kind.population:
        # Species need room. Where genomes play in teams, a multiple still fills them.
        world: Any = catalog.find_class("env", env)
        step = 1 if world.genome_per_agent is World.genome_per_agent else given
        search["population"] = step * math.ceil(kind.population / step)
    return {"policy": policy, "search": search}
