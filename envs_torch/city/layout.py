"""Turns a map into the tables that the rules read."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.city.maps import CityMap
from envs_torch.city.sight import Rectangles
from envs_torch.city.state import BLOCK, Police, Streets
from envs_torch.geometry import length
from envs_torch.shapes import Segments

MARGIN = 45.0
# Typed maps are full of exact ties, such as a shot that touches a corner. They go to the cop by
# this much, so that no engine's rounding decides them.
LEEWAY = 0.0137
NOWHERE = -1e4  # where blank cops and buildings stand


class Layout(NamedTuple):
    streets: Streets
    police: Police
    buildings: Tensor  # [buildings, 4]: left, top, right, bottom
    size: Tensor
    scale: float  # of the file's units


def lay_out(city: CityMap) -> Layout:
    nodes = torch.tensor([node[1:] for node in city.nodes], dtype=torch.float64)
    cops = torch.tensor(city.cops, dtype=torch.float64).view(-1, 4)
    corners = torch.tensor(city.buildings, dtype=torch.float64).view(-1, 2, 2).cumsum(1)
    everything = torch.cat([nodes, cops[:, :2], corners.flatten(0, 1)])
    scale = BLOCK / city.block

    def placed(points: Tensor) -> Tensor:
        return ((points - everything.amin(0)) * scale + MARGIN).float()

    streets, buildings = _streets(city, placed(nodes)), placed(corners).flatten(1)
    ranges, damages = (cops[:, 2] * scale).float(), cops[:, 3].float()
    police = _police(streets, placed(cops[:, :2]), ranges + LEEWAY, damages, buildings)
    return Layout(streets, police, buildings, placed(everything.amax(0)) + MARGIN, scale)


def _streets(city: CityMap, places: Tensor) -> Streets:
    exits = city.exits
    most = max(map(len, exits))
    rows = [row + [(0, node)] * (most - len(row)) for node, row in enumerate(exits)]
    exit_roads, exit_nodes = torch.tensor(rows, dtype=torch.int32).permute(2, 0, 1).contiguous()
    ends = torch.tensor(city.roads, dtype=torch.int32)
    lengths = length(places[ends[:, 1]] - places[ends[:, 0]])
    start, goal = torch.tensor([city.start, city.goal], dtype=torch.int32)
    return Streets(places, ends, lengths, exit_roads, exit_nodes, start, goal)


def _police(
    streets: Streets, posts: Tensor, ranges: Tensor, damages: Tensor, buildings: Tensor
) -> Police:
    posts, ranges, damages = _and_blank(posts), _and_blank(ranges, 0), _and_blank(damages, 0)
    walls = _and_blank(buildings + LEEWAY * torch.tensor([1, 1, -1, -1]))
    roads, blocks = Segments(*streets.places[streets.ends.T]), Rectangles(*walls[:-1].T)
    # One cop at a time, as a large map has too many pairs to hold their geometry.
    cops = list(zip(posts, (ranges + 1).tolist(), strict=True))
    near_roads = torch.stack([roads.near(post, reach) for post, reach in cops])
    near_blocks = torch.stack([blocks.near(post, reach) for post, reach in cops])
    cover = walls[_listed(near_blocks)].transpose(1, 2).contiguous()
    return Police(posts, ranges, damages, cover, _listed(near_roads[:-1].T))


def _and_blank(table: Tensor, value: float = NOWHERE) -> Tensor:
    return torch.cat([table, table.new_full((1, *table.shape[1:]), value)])


def _listed(chosen: Tensor) -> Tensor:
    """The columns that are true in each row, filled up with the number after the last column."""
    blank = chosen.shape[1]
    columns = torch.where(_and_blank(chosen.T, 0).T, torch.arange(blank + 1).int(), blank)
    return columns.topk(max(1, int(chosen.sum(1).max())), largest=False).values
