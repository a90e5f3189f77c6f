"""The picture of a city at night, with a car under fire."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from envs_torch.city.layout import Layout
from envs_torch.city.maps import CityMap
from envs_torch.city.planner import far_end
from envs_torch.city.sight import shots, view
from envs_torch.city.state import BLOCK, NO_ROAD, CityState
from envs_torch.geometry import direction, length, to_world, unit
from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Shape, Text

GROUND, KERB, ASPHALT, INK = "#111a1c", "#46546a", "#252f3e", "#e6edf7"
PLATE = f"{GROUND}e0"
ROOFS = "#3b4763", "#454a6b", "#364d63"
ROUTE, GOAL, LASER, COST, COP = "#4cc9f0", "#3ecf8e", "#ff4d6d", "#ffb347", "#5b8cff"
ROAD_WIDTH = 14.0
SMALL_MAP = 60  # nodes; up to here there is room for names and detail
CAR = (11, -3.5), (11, 3.5), (8, 5.5), (-10, 5.5), (-10, -5.5), (8, -5.5)
WINDSCREEN = (6, -3.5), (6, 3.5), (2, 4), (2, -4)


class Picture:
    """Draws the states of one city. What never changes is worked out once."""

    def __init__(self, city: CityMap, layout: Layout, full_health: float) -> None:
        self._city, self._layout, self._full_health = city, layout, full_health
        self._places = layout.streets.places.tolist()
        self._roads = [[self._places[a], self._places[b]] for a, b in city.roads]
        self._small = len(city.nodes) <= SMALL_MAP
        self._width, self._height = layout.size.tolist()
        self._side = max(self._width, self._height)
        self._zoom = max(1.0, self._side / 900)  # keeps the car visible on a large map
        self._below = [*self._streets(), *self._fields_of_fire()]
        self._above = [*self._buildings(), *self._cops(), *self._signs()]

    def draw(self, state: CityState) -> Scene:
        shapes = [
            *self._below,
            *self._extra_costs(state.extra_costs),
            *self._route(state),
            *self._above,
            *self._lasers(state),
            *self._car(state),
            *self._gauge(float(state.health)),
        ]
        size = max(self._width, self._side / 2), self._height + 0.07 * self._side  # for the gauge
        return Scene(size, GROUND, shapes, steps_per_second=20 * self._zoom)

    def _streets(self) -> Iterator[Shape]:
        if self._small:
            yield from (Line(road, ROAD_WIDTH + 4, color=KERB) for road in self._roads)
        color = ASPHALT if self._small else "#333f50"
        yield from (Line(road, ROAD_WIDTH, color=color) for road in self._roads)

    def _fields_of_fire(self) -> Iterator[Shape]:
        police, rays = self._layout.police, 360 if self._small else 48
        directions = direction(torch.arange(rays) * (math.tau / rays))
        strongest = float(police.damages.max())
        for cop in torch.arange(len(self._city.cops)):
            edge = police.posts[cop] + view(police, cop, directions)[:, None] * directions
            opacity = 16 + round(36 * float(police.damages[cop]) / strongest)
            yield Polygon(edge.tolist(), color=f"{LASER}{opacity:02x}", overlay="sight")

    def _buildings(self) -> Iterator[Shape]:
        for number, (left, top, right, bottom) in enumerate(self._layout.buildings.tolist()):
            width, height = right - left, bottom - top
            yield Box((left, top), (width, height), 1.5, color=ROOFS[number % len(ROOFS)])
            if self._small and min(width, height) > 12:
                yield Box((left + 3, top + 3), (width - 6, height - 6), 1, color="#00000038")

    def _cops(self) -> Iterator[Shape]:
        for post in self._layout.police.posts[: len(self._city.cops)].tolist():
            yield Disc(post, 6 * self._zoom**0.5, color=INK)
            yield Disc(post, 4.4 * self._zoom**0.5, color=COP)

    def _signs(self) -> Iterator[Shape]:
        for node, color in ((self._city.start, ROUTE), (self._city.goal, GOAL)):
            yield Disc(self._places[node], 12 * self._zoom, color=color)
            yield Disc(self._places[node], 8.5 * self._zoom, color=GROUND)
        if self._small:
            for (name, _, _), (x, y) in zip(self._city.nodes, self._places, strict=True):
                half = 2.9 * len(name) + 2  # on a plate, or a bright route would drown it
                yield Box((x - half, y - 27), (2 * half, 14), 3, color=PLATE, overlay="names")
                yield Text((x - 2.6 * len(name), y - 26.5), name, 10, color=INK, overlay="names")

    def _extra_costs(self, extra_costs: Tensor) -> Iterator[Shape]:
        """The dearer a road, the wider its stripe."""
        shares = extra_costs / extra_costs.max().clamp(min=BLOCK)
        for road, share in zip(self._roads, shares.tolist(), strict=True):
            if share > 0.02:
                yield Line(road, 1 + 5 * share, color="#8a6a3a", overlay="weights")

    def _route(self, state: CityState) -> Iterator[Shape]:
        onward, nodes = state.route.onward.tolist(), [self._city.start]
        while (road := onward[nodes[-1]]) != NO_ROAD:
            nodes.append(sum(self._city.roads[road]) - nodes[-1])
        if len(nodes) > 1:
            points = [self._places[node] for node in nodes]
            driven = [*points[: nodes.index(int(state.node)) + 1], state.position.tolist()]
            yield Line(points, 6 * self._zoom, color="#24647c", overlay="route")
            yield Line(driven, 6 * self._zoom, color=ROUTE, overlay="route")

    def _lasers(self, state: CityState) -> Iterator[Shape]:
        if state.road == NO_ROAD:
            return
        police, car = self._layout.police, state.position.tolist()
        watchers = police.watchers[state.road]
        firing = watchers[shots(police, watchers, state.position) > 0]
        for post in police.posts[firing].tolist():
            yield Line([post, car], 6 * self._zoom, color=f"{LASER}66", overlay="lasers")
            yield Line([post, car], 1.8 * self._zoom, color="#ffd9e0", overlay="lasers")
        if len(firing):
            yield Disc(car, 15 * self._zoom, color=f"{LASER}66", overlay="lasers")

    def _car(self, state: CityState) -> Iterator[Shape]:
        heading = state.velocity
        if state.road == NO_ROAD:
            heading = state.streets.places[state.streets.goal] - state.position
        elif length(heading) == 0:  # halted at the road's end
            came_from = far_end(state.streets, state.road, state.node)
            heading = state.position - state.streets.places[came_from]
        body = "#ffd166" if state.health > 0 else "#6b7280"
        for outline, color in ((CAR, body), (WINDSCREEN, GROUND)):
            points = to_world(self._zoom * torch.tensor(outline), unit(heading))
            yield Polygon((state.position + points).tolist(), color=color)

    def _gauge(self, health: float) -> Iterator[Shape]:
        em, share = 0.03 * self._side, health / self._full_health
        color = GOAL if share > 0.6 else COST if share > 0.3 else LASER
        corner = 7.5 * em, self._height + 0.75 * em
        yield Text((1.5 * em, self._height + 0.45 * em), f"health {health:.1f}", em, color=INK)
        yield Box(corner, (8 * em, 0.6 * em), 0.3 * em, color=KERB)
        yield Box(corner, (8 * em * share, 0.6 * em), 0.3 * em, color=color)
