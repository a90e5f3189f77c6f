"""A* over the road graph (Hart, Nilsson and Raphael 1968), for one car."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from envs_torch.city.state import NO_ROAD, Route, Streets
from envs_torch.control import loop, put, take
from envs_torch.geometry import dot, length

Heuristic = Literal["euclidean", "manhattan", "squared"]


class _Search(NamedTuple):
    node: Tensor  # the most promising of those that wait
    costs: Tensor  # of the best way yet to each node; -inf once settled, which nothing improves on
    promise: Tensor  # cost plus estimate for the nodes that wait, inf for the others
    came_by: Tensor  # the last road of that way


def estimates(streets: Streets, heuristic: Heuristic) -> Tensor:
    """A guess at the cost from each node to the goal. Only the Euclidean is never too high."""
    offsets = streets.places - take(streets.places, streets.goal)
    if heuristic == "manhattan":
        return offsets.abs().sum(-1)
    return dot(offsets, offsets) if heuristic == "squared" else length(offsets)


def far_end(streets: Streets, road: Tensor, node: Tensor) -> Tensor:
    first, second = take(streets.ends, road).unbind(-1)
    return torch.where(node == first, second, first)


def plan(streets: Streets, costs: Tensor, estimate: Tensor) -> Route:
    """The route from start to goal, for costs of at least zero.

    `costs` is `[roads]`, or `[nodes, exits]` where a road's two directions differ.
    """

    def settle(search: _Search) -> _Search:
        node = search.node
        roads, neighbours = take(streets.exit_roads, node), take(streets.exit_nodes, node)
        offers = take(search.costs, node) + take(costs, roads if costs.dim() == 1 else node)
        best, promise = put(search.costs, node, -torch.inf), put(search.promise, node, torch.inf)
        better = offers < take(best, neighbours)

        def improved(table: Tensor, new: Tensor) -> Tensor:
            return put(table, neighbours, torch.where(better, new, take(table, neighbours)))

        promise = improved(promise, offers + take(estimate, neighbours))
        came_by = improved(search.came_by, roads)
        return _Search(promise.argmin().int(), improved(best, offers), promise, came_by)

    count = len(streets.places)
    unseen = torch.full((count,), torch.inf, dtype=costs.dtype)
    no_roads = torch.full((count,), NO_ROAD, dtype=torch.int32)
    first = _Search(streets.start, put(unseen, streets.start, 0.0), unseen, no_roads)
    found = loop(lambda search: search.node != streets.goal, settle, first, count)

    def retrace(way: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        node, onward, distance = way
        road = take(found.came_by, node)
        before = far_end(streets, road, node)
        return before, put(onward, before, road), distance + take(streets.lengths, road)

    at_goal = streets.goal, no_roads, torch.tensor(0.0)
    _, onward, distance = loop(lambda way: way[0] != streets.start, retrace, at_goal, count)
    return Route(onward, distance, take(found.costs, streets.goal))
