"""Each role's policy and search: those of the whole run, under what is said of that role."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from envs_torch import World
from envs_torch.roles import roles_of, seen_by
from neuroevo.blame import blaming
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer
from neuroevo.config.pairing import paired
from neuroevo.engines.seating import Seating
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies import Policy
from neuroevo.store.nesting import PARTS, ROLE_PARTS


def role_names(world: World, given: Sequence[Layer]) -> list[str]:
    """The world's roles. Raises if the layers speak of others."""
    with blaming("roles"):
        names = list(roles_of(world))
    for roles in (layer["roles"] for layer in given if layer.get("roles") is not None):
        if not names:
            raise UserError("roles is not a setting here, since this world has no roles.")
        if not isinstance(roles, Mapping):
            raise UserError(f"roles holds each role's settings, as in roles.{names[0]}.policy=gru.")
        for role, own in roles.items():
            if role not in names:
                raise UserError(f"This world has no role {role}. {did_you_mean(str(role), names)}")
            if not isinstance(own, Mapping) or own.keys() - set(ROLE_PARTS):
                raise UserError(
                    f"A role has a policy and a search of its own, as in roles.{role}.policy=gru "
                    f"or roles.{role}.search.population=64, and no other setting."
                )
    return names


def for_role(given: Sequence[Layer], role: str) -> list[Layer]:
    """Within each layer, what is said of the role wins over what is said of all."""
    return [
        {part: own[part] for part in PARTS if part in own}
        for layer in given
        for own in (layer, (layer.get("roles") or {}).get(role, {}))
    ]


def with_roles(
    whole: Layer, given: Sequence[Layer], world: World, catalog: Catalog, pairs: bool = True
) -> Layer:
    """The layers as they stack, but with a policy and a search for each role, and none for all.

    With `pairs`, a role's search may choose its policy, as NEAT does.
    """
    if not (names := role_names(world, given)):
        return whole
    roles = {}
    for role in names:
        with naming_role(role):
            own = for_role(given, role)
            if missing := [part for part in ROLE_PARTS if not layers.chosen(part, own)]:
                raise UserError(f"The config names no {missing[0]}.")
            stacked = layers.stack(paired(own, catalog) if pairs else own)
            roles[role] = {part: stacked[part] for part in ROLE_PARTS}
    return {key: whole[key] for key in whole if key not in ROLE_PARTS} | {"roles": roles}


def whole_policy(layer: Layer, world: World, catalog: Catalog) -> Policy:
    """What an engine plays: the layer's policy, or those of all its roles."""
    if "roles" not in layer:
        return layers.build_policy(layer["policy"], world, catalog)
    policies = (
        layers.build_policy(layer["roles"][role]["policy"], seen_by(world, role), catalog)
        for role in roles_of(world)
    )
    return Seating(world, tuple(policies))


@contextmanager
def naming_role(role: str | None) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if role is None:
            raise
        raise UserError(f"For the role {role}: {error}") from error
