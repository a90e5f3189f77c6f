"""Puts the subjects of one kind of world in the same world, so that their scores compare."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

from envs_torch import World
from neuroevo.plain import same
from neuroevo.schema import flatten, plain, setting_names
from neuroevo.subjects import Subject

MAX_KEPT_SETTINGS = 3  # a policy that needs more of its own stays in its own world


def first_of_its_kind(subject: Subject, subjects: Sequence[Subject]) -> int:
    return [type(one.world) for one in subjects].index(type(subject.world))


def in_world_of(first: Subject, subject: Subject) -> Subject:
    """The subject under the first's settings, but for the fewest that its genome needs to fit."""
    own, common = subject.world, first.world
    differing = [
        name for name in setting_names(own) if not same(getattr(own, name), getattr(common, name))
    ]
    for count in range(min(len(differing), MAX_KEPT_SETTINGS + 1)):
        for kept in combinations(differing, count):
            with suppress(Exception):  # a user's world may refuse a mixture in any way
                world = replace(common, **{name: getattr(own, name) for name in kept})  # type: ignore[type-var]
                if _interface(moved := subject.in_world(world)) == _interface(subject):
                    return moved
    return subject


def judged_settings(world: World) -> dict[str, str]:
    """Those under which a champion is scored, by dotted key, as one would type them."""
    settings = flatten(plain(world.for_evaluation()), "env.")
    return {key: _as_typed(value) for key, value in settings.items()}


def changed_by_places(world: World) -> dict[str, list[str]]:
    """The keys of the settings that each of the world's places changes."""
    own = judged_settings(world)
    return {
        name: [key for key, value in judged_settings(place).items() if own.get(key) != value]
        for name, place in world.places.items()
    }


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _interface(subject: Subject) -> list[tuple[Any, ...]]:
    policies = [one.policy for one in (subject, *subject.others)]
    return [(list(one.world.inputs.items()), one.world.outputs, one.genes) for one in policies]
