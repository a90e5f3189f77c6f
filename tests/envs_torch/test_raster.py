import math

import pytest
import torch
from scipy.ndimage import distance_transform_edt

from envs_torch.circuit import Circuit, evenly_spaced, perimeter
from envs_torch.geometry import direction, length
from envs_torch.lidar import Lidar
from envs_torch.raster import Raster, signed_distances
from envs_torch.raycast import NOTHING, cast
from envs_torch.shapes import Discs, box

ROCKS = Discs(torch.tensor([[20.0, 14.0], [44.0, 26.0]]), 6.0)
CELL = 0.25


@pytest.fixture(scope="module")
def field():
    rows, columns = torch.meshgrid(torch.arange(160), torch.arange(240), indexing="ij")
    centres = CELL * (torch.stack([columns, rows], -1) + 0.5)
    return Raster(signed_distances(~ROCKS.contains(centres).any(-1)), CELL)


def test_distances_are_those_of_scipy_with_a_wall_all_round():
    free = torch.rand(30, 50, generator=torch.Generator().manual_seed(0)) > 0.02
    free[5:15, 10:22] = False
    walled = free.clone()
    walled[[0, -1]] = walled[:, [0, -1]] = False
    outside, inside = (torch.from_numpy(distance_transform_edt(m)) for m in (walled, ~walled))
    expected = torch.where(walled, outside - 0.5, 0.5 - inside).float()
    assert torch.allclose(signed_distances(free), expected, atol=1e-5)


def test_rays_and_clearances_match_the_shapes_that_the_picture_shows(field):
    chance = torch.Generator().manual_seed(0)
    origins = 2 + torch.rand(3000, 2, generator=chance) * torch.tensor([56, 36])
    origins = origins[ROCKS.clearances(origins).amin(-1) > 0.5]
    ways = direction(torch.rand(len(origins), generator=chance) * math.tau)
    shapes = [ROCKS, box((CELL, CELL), (60 - 2 * CELL, 40 - 2 * CELL))]
    error = (
        cast(origins, ways, [field], 30).distance - cast(origins, ways, shapes, 30).distance
    ).abs()
    assert error.median() < CELL / 10
    assert error.quantile(0.98) < CELL  # a ray that grazes a rock may hit or miss
    exact = torch.cat([some.clearances(origins) for some in shapes], -1).amin(-1)
    assert torch.allclose(field.clearance(origins), exact, atol=CELL)


def test_a_lidar_sees_a_raster_among_shapes(field):
    coin = Discs(torch.tensor([[34.0, 20.0]]), 1.0)
    positions = torch.tensor([[34.0, 14.0], [20.0, 14.0]])
    hits = Lidar(rays=4, reach=20.0).scan(positions, torch.tensor(0.0), [field, coin])
    assert hits.kind.tolist() == [[NOTHING, 1, 0, 0], [0] * 4]
    assert hits.distance.flatten().tolist() == pytest.approx([20, 5, 8, 13.75, 0, 0, 0, 0], abs=0.1)


def test_points_are_spaced_evenly_with_their_widths():
    corners = torch.tensor([[0.0, 0, 1], [4, 0, 3], [4, 0, 3], [4, 2, 3], [0, 2, 1]])
    points = evenly_spaced(corners, 6)
    assert points.tolist() == [[0, 0, 1], [2, 0, 2], [4, 0, 3], [4, 2, 3], [2, 2, 2], [0, 2, 1]]
    assert perimeter(points) == 12


def walk(circuit, positions):
    mark = torch.tensor(0, dtype=torch.int32)
    for position in positions:
        mark = circuit.follow(mark, position)
    return mark, circuit.laps(mark, position).item()


@pytest.mark.parametrize("turns", [[2.3], [-1.25], [0.1, -0.1, 0.1, -0.1, 0.1], [1.1, 0.4]])
def test_laps_are_the_net_way_round(turns):
    circuit = Circuit(10 * direction(torch.arange(40) * math.tau / 40))
    legs = [torch.linspace(a, b, 50) for a, b in zip([0, *turns], turns, strict=False)]
    assert walk(circuit, 11 * direction(math.tau * torch.cat(legs)))[1] == pytest.approx(
        turns[-1], abs=0.002
    )


def test_cutting_across_gains_nothing():
    circuit = Circuit(
        evenly_spaced(torch.tensor([[0.0, 0], [40, 0], [40, 6], [-40, 6], [-40, 0]]), 172)
    )
    across = torch.stack([torch.zeros(7), torch.arange(7.0)], 1)
    mark, laps = walk(circuit, across)
    assert laps == 0
    assert length(across[-1] - circuit.at(mark)) == 6
