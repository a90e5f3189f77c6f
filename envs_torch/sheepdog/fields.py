"""The fields, and how each is laid out afresh for an episode."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.geometry import direction
from envs_torch.shapes import Discs, Segments
from envs_torch.sheepdog.state import (
    SHEEP_SPEED,
    Dog,
    Kind,
    Obstacles,
    Sheep,
    SheepdogState,
    Tally,
    Traits,
)


class Field(NamedTuple):
    sheep: int
    start_x: float  # sheep start left of this
    personalities: bool
    obstacles: bool
    collie_pace: float = 1.0
    midway: bool = False  # the flock starts gathered, with a few strays left behind


PUBLISHED_FIELDS = {
    "open": Field(30, 68, personalities=False, obstacles=False),
    "awkward": Field(36, 68, personalities=True, obstacles=False, collie_pace=0.8),
    "obstacle": Field(30, 38, personalities=False, obstacles=True),
    "farm": Field(60, 40, personalities=True, obstacles=True),
}
# A drill for the situations that are rare on the farm, and that lose a flock there.
FIELDS = PUBLISHED_FIELDS | {
    "strays": Field(48, 50, personalities=True, obstacles=True, midway=True)
}

DOG_START = (5.0, 75.0)
WARINESS = 30.0
SHARES = {Kind.LEADER: 0.06, Kind.LONER: 0.14, Kind.FLIGHTY: 0.14}  # the rest are ordinary
TREES, TREE_RADIUS, TREE_DRAWS = 3, 2.4, 60
SHEEP_DRAWS = 50


def lay_out(field: Field, ewes: bool, keys: Tensor) -> SheepdogState:
    """The start of one episode for each key."""
    obstacle_keys, trait_keys, place_keys, heading_keys, midway_keys = random.split(keys, 5)
    obstacles = _obstacles(obstacle_keys) if field.obstacles else ()
    count, flock = len(keys), torch.zeros(len(keys), field.sheep)
    headings = direction(random.uniform(heading_keys, (field.sheep,), high=math.tau))
    dog = Dog(*(torch.tensor(v).repeat(count, 1) for v in (DOG_START, (1.0, 0.0), (0.0, 0.0))))
    traits = _traits(field, ewes, trait_keys)
    low, high = torch.tensor([[6.0, 6.0], [field.start_x, 74.0]])
    if field.midway:
        dog_keys, huddle_keys = random.split(midway_keys, 2)
        dog = dog._replace(position=_points(dog_keys, 1, x=(30, 80), y=(15, 65))[:, 0])
        low, high = _huddles(field, traits.kind, huddle_keys)
    places = _places(field.sheep, low, high, obstacles, place_keys)
    zero = torch.zeros(count, dtype=torch.int32)
    return SheepdogState(
        traits=traits,
        obstacles=obstacles,
        sheep=Sheep(places, headings, flock, flock),
        dog=dog,
        drift=torch.zeros(count, 2),
        ticks=zero,
        tally=Tally(*[zero] * len(Tally._fields)),
    )


def _points(keys: Tensor, count: int, x: tuple[float, float], y: tuple[float, float]) -> Tensor:
    low, high = torch.tensor([x, y]).T
    return random.uniform(keys, (count, 2), low, high)


def _obstacles(keys: Tensor) -> Obstacles:
    side_keys, pond_keys, boulder_keys, size_keys, wall_keys, tree_keys = random.split(keys, 6)
    pond = _points(pond_keys, 1, x=(42, 52), y=(16, 22))
    boulder = _points(boulder_keys, 1, x=(44, 52), y=(58, 66))
    centres = torch.cat([pond, boulder], 1)
    mirrored = torch.stack([centres[..., 0], 80 - centres[..., 1]], -1)
    centres = torch.where(random.uniform(side_keys, (1, 1)) < 0.5, mirrored, centres)
    radii = random.uniform(size_keys, (2,), torch.tensor([7.0, 3.0]), torch.tensor([9.0, 4.2]))

    x, half = _points(wall_keys, 1, x=(56, 62), y=(8, 12))[:, 0].T
    wall = torch.stack([x, 40 - half, x + 1.5, 40 + half], -1).view(-1, 2, 2)

    draws = _points(tree_keys, TREE_DRAWS, x=(28, 68), y=(6, 74))
    room = 7 + TREE_RADIUS
    free = draws[..., 0] <= 64
    free &= Segments(wall[:, None, :1], wall[:, None, 1:]).clearances(draws)[..., 0] >= room
    for _ in range(TREES):
        free &= _clearance(draws, centres, radii) >= room
        found, first = free.max(-1)
        centres = torch.cat([centres, draws[torch.arange(len(keys)), first, None]], 1)
        radii = torch.cat([radii, TREE_RADIUS * found[:, None]], 1)
    return Obstacles(centres, radii, wall)


def _clearance(points: Tensor, centres: Tensor, radii: Tensor) -> Tensor:
    """From each of an episode's points to the rim of its nearest disc."""
    discs = Discs(centres[:, None], radii[:, None], present=radii[:, None] > 0)
    return discs.clearances(points).amin(-1)


def _huddles(field: Field, kind: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The corners of each sheep's box. The leaders and the first sheep are the strays."""
    flock_keys, stray_keys = random.split(keys, 2)
    strayed = ((kind == Kind.LEADER) | (torch.arange(field.sheep) == 0))[..., None]
    flock = _points(flock_keys, 1, x=(55, 80), y=(28, 52))
    strays = _points(stray_keys, 1, x=(5, field.start_x), y=(5, 75))
    centres, reach = torch.where(strayed, strays, flock), torch.where(strayed, 4.0, 8.0)
    return centres - reach, centres + reach


def _places(
    count: int, low: Tensor, high: Tensor, obstacles: Obstacles | tuple[()], keys: Tensor
) -> Tensor:
    def draw(attempt: int) -> Tensor:
        return random.uniform(random.fold(keys, attempt), (count, 2), low, high)

    places = draw(0)
    if not obstacles:
        return places
    for attempt in range(1, SHEEP_DRAWS):
        cramped = _clearance(places, obstacles.centres, obstacles.radii) < 3
        if not cramped.any():
            break
        places = torch.where(cramped[..., None], draw(attempt), places)
    return places


def _traits(field: Field, ewes: bool, keys: Tensor) -> Traits:
    kind_keys, count_keys, *trait_keys = random.split(keys, 5)
    shape = (field.sheep,)
    kind = torch.full((len(keys), *shape), Kind.ORDINARY, dtype=torch.int32)
    wariness, sociability, speed = torch.ones(3, *kind.shape)
    stubbornness = torch.zeros(kind.shape)
    if field.personalities:
        lots = random.uniform(kind_keys, shape)
        for special, share in SHARES.items():
            kind[(lots >= 0) & (lots < share)] = special
            lots -= share
        if ewes:
            ordinary = kind == Kind.ORDINARY
            wanted = random.integers(count_keys, (1,), 2, 4)
            kind[ordinary & (ordinary.cumsum(-1) <= wanted)] = Kind.OLD_EWE

        wariness = random.uniform(trait_keys[0], shape, 0.85, 1.15)
        sociability = random.uniform(trait_keys[1], shape, 0.9, 1.15)
        leader, loner, flighty, ewe = (kind == special for special in (*SHARES, Kind.OLD_EWE))
        wariness[leader], sociability[leader] = 0.8, 0.35
        wariness[loner], sociability[loner] = 1.2, 0.45
        wariness[flighty], sociability[flighty], speed[flighty] = 1.4, 1.0, 1.35
        wariness[ewe], speed[ewe] = 0.55, 0.85
        stubbornness = random.uniform(trait_keys[2], shape, 0.5, 0.8) * ewe
    return Traits(kind, WARINESS * wariness, sociability, SHEEP_SPEED * speed, stubbornness)
