"""The state of a journey. A map is scaled so that its median road is `BLOCK` long."""

from typing import NamedTuple

from torch import Tensor

BLOCK = 100.0
NO_ROAD = -1


class Streets(NamedTuple):
    """The road graph. A node with fewer exits than others fills its row with exits to itself."""

    places: Tensor  # [nodes, 2]
    ends: Tensor  # [roads, 2] nodes
    lengths: Tensor  # [roads]
    exit_roads: Tensor  # [nodes, exits]
    exit_nodes: Tensor  # [nodes, exits]
    start: Tensor
    goal: Tensor


class Police(NamedTuple):
    """The cops, and who and what can matter where. Blanks that do nothing fill up the rows."""

    posts: Tensor  # [cops, 2]
    ranges: Tensor  # [cops]
    damages: Tensor  # [cops]
    cover: Tensor  # [cops, 4, buildings]: left, top, right and bottom of those in its range
    watchers: Tensor  # [roads, cops] that have some of the road in range


class Route(NamedTuple):
    onward: Tensor  # [nodes]: the road to take from each, or NO_ROAD
    length: Tensor
    cost: Tensor


class CityState(NamedTuple):
    streets: Streets
    police: Police
    extra_costs: Tensor  # [roads], as the route was planned with
    route: Route
    node: Tensor  # the last that the car reached
    road: Tensor  # the last that it drove on; NO_ROAD until it sets off
    position: Tensor
    velocity: Tensor
    health: Tensor
