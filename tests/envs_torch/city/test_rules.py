import math
import random
from itertools import pairwise

import pytest
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from envs_torch.city import City, CityMap
from envs_torch.city.driving import MAX_FORCE, TOP_SPEED, survey
from envs_torch.city.layout import LEEWAY
from envs_torch.city.maps import Node
from envs_torch.city.sight import damage
from envs_torch.city.state import NO_ROAD
from envs_torch.geometry import length, segments_cross
from envs_torch.shapes import box
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.policies.city.routes import RoadCosts
from tests.engines.moments import record

KEYS = episode_keys(0, Stream.TEST, 1)
STREET = ("node A 0 0", "node B 100 0", "start A", "goal B", "road A B")


def scattered_map(seed, count):
    """Nodes anywhere, joined by a random tree and as many roads again, which may cross."""
    dice = random.Random(seed)
    nodes = [Node(str(n), dice.uniform(-9, 9), dice.uniform(-9, 9)) for n in range(count)]
    roads = {(dice.randrange(n), n) for n in range(1, count)}
    roads |= {tuple(sorted(dice.sample(range(count), 2))) for _ in range(count)}
    return CityMap(tuple(nodes), tuple(roads), *dice.sample(range(count), 2), (), ()).lines()


def planned(world, genomes, runner=BatchedRunner):
    game = Game(world, RoadCosts(world, scale=1.0))
    start = game.begin(genomes, world.reset(KEYS, 1), KEYS)
    return runner(game).advance(genomes, start, 1).state.route


def fused(game):
    return FusedRunner(game, torch.device("cpu"))


def journey(world, genome=None):
    policy = RoadCosts(world, scale=1.0)
    engine = Engine(world, policy, "batched")
    genome = torch.zeros(policy.genes) if genome is None else genome
    return [moment.state for moment in record(engine, genome, engine.reset(KEYS))]


def assert_optimal(world, runner):
    city = world.city
    genomes = torch.randn(12, len(city.roads), generator=torch.Generator().manual_seed(0))
    genomes *= torch.tensor([0, 30, 300, 3000]).repeat(3)[:, None]
    routes = planned(world, genomes, runner)
    for genome, onward, cost in zip(genomes, routes.onward[:, 0], routes.cost[:, 0], strict=True):
        costs = torch.tensor(city.road_lengths) * (100 / city.block) + genome.clamp(min=0)
        graph = coo_array(
            (costs.numpy(), tuple(zip(*city.roads, strict=True))), (len(city.nodes),) * 2
        )
        least = dijkstra(graph, directed=False, indices=city.start)[city.goal]
        node, driven = city.start, 0.0
        while (road := int(onward[node])) != NO_ROAD:
            assert node in city.roads[road]
            node, driven = sum(city.roads[road]) - node, driven + float(costs[road])
        assert node == city.goal
        assert [driven, float(cost)] == pytest.approx([least, least], rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_route_costs_equal_dijkstras_on_random_maps(seed):
    assert_optimal(City(map=scattered_map(seed, 5 + 9 * seed)), BatchedRunner)
    assert_optimal(City(nodes=10 + 11 * seed, map_seed=seed), BatchedRunner)


@pytest.mark.parametrize("world", [City(map=scattered_map(9, 70)), City(nodes=400, map_seed=9)])
def test_fused_route_costs_equal_dijkstras(world):
    assert_optimal(world, fused)


def test_manhattan_distance_is_exact_where_roads_follow_the_axes():
    city = City(nodes=64).city
    nodes = tuple(Node(name, round(x, -2), round(y, -2)) for name, x, y in city.nodes)
    square = CityMap(nodes, city.roads, city.start, city.goal, (), ())
    assert_optimal(City(map=square.lines(), heuristic="manhattan"), BatchedRunner)


@pytest.mark.parametrize(("heuristic", "via"), [("euclidean", 1), ("manhattan", 2), ("squared", 3)])
def test_a_heuristic_that_overestimates_takes_a_longer_way(heuristic, via):
    places = ["A 0 0", "near 10 10", "level 100 45", "far 120 100", "B 100 100"]
    roads = [f"road {end} {by}" for by in ("near", "level", "far") for end in "AB"]
    lines = (*(f"node {place}" for place in places), *roads, "start A", "goal B")
    route = planned(City(map=lines, heuristic=heuristic), torch.zeros(1, 6))
    assert route.onward[0, 0, via] != NO_ROAD


def test_any_genome_gets_the_car_to_the_goal():
    genomes = torch.tensor([math.inf, -math.inf, math.nan, 3e38])[:, None].repeat(1, 32)
    world = City(health=1000.0)
    for name in ("fused", "batched"):
        engine = Engine(world, RoadCosts(world), name)
        scores = engine.play(genomes, engine.reset(KEYS))
        assert (scores.fitness > 0).all() and (scores.steps < 200).all()


def test_the_car_keeps_to_its_limits_and_halts_at_the_goal():
    states = journey(City(map=(*STREET[:1], "node B 60 80", *STREET[2:])))
    speeds = torch.stack([length(state.velocity) for state in states])
    assert speeds[:4].tolist() == pytest.approx([0, MAX_FORCE, 2 * MAX_FORCE, TOP_SPEED])
    assert speeds.max() <= TOP_SPEED + 1e-4 and speeds[-2] < TOP_SPEED and speeds[-1] == 0
    assert (states[-1].position - states[0].position).tolist() == [60, 80]


@pytest.mark.parametrize(
    ("lines", "hits"),
    [
        ((), 0),
        (("cop 50 40 500 2",), 11),
        (("cop 50 40 39 2",), 0),
        (("cop 48 40 40 2",), 1),  # the car's 11 steps end at x = 4, 12, 24, 36, 48, 60, ...
        (("cop 50 40 500 2", "building -50 10 200 5"), 0),
        (("cop 50 40 500 2", "building 50 10 200 5"), 5),
        (("cop 50 40 500 2", "building -50 -20 200 5", "building -50 50 200 5"), 11),
        (("cop 50 40 500 1", "cop 50 -40 500 1"), 11),
    ],
)
def test_a_cop_hits_a_car_in_range_and_in_sight(lines, hits):
    assert journey(City(map=STREET + lines))[-1].health == 100 - 2 * hits


def test_shots_agree_with_testing_every_cop_against_every_wall():
    world = City(nodes=49, map_seed=3)
    streets, police, buildings = world.layout[:3]
    generator = torch.Generator().manual_seed(0)
    roads = torch.randint(len(streets.ends), (400,), generator=generator)
    cars = torch.lerp(
        *streets.places[streets.ends[roads].T], torch.rand(400, 1, generator=generator)
    )
    sides = [
        box((b[:2] + LEEWAY).tolist(), (b[2:] - b[:2] - 2 * LEEWAY).tolist()) for b in buildings
    ]
    walls = torch.cat([s.starts for s in sides]), torch.cat([s.ends for s in sides])
    blocked = segments_cross(cars[:, None, None], police.posts[:, None], *walls).any(-1)
    in_range = length(cars[:, None] - police.posts) <= police.ranges
    assert (in_range & blocked).sum() > 50 and (in_range & ~blocked).sum() > 50
    expected = ((in_range & ~blocked) * police.damages).sum(-1)
    torch.testing.assert_close(torch.vmap(damage, (None, 0, 0))(police, roads, cars), expected)


def test_a_car_with_no_health_is_wrecked_where_it_stands():
    world = City(map=(*STREET, "cop 50 40 500 30"))
    states = journey(world)
    assert [float(state.health) for state in states] == [100, 70, 40, 10, 0]
    metrics = {name: float(value) for name, value in world.metrics(states[-1]).items()}
    assert metrics == {"health": 0, "length": 100, "side": 0, "wrecked": 1}


@pytest.mark.parametrize("unit", [0.01, 1000])
def test_the_units_of_a_map_change_only_its_lengths(unit):
    def corner(u):
        nodes = "node A 0 0", f"node B 0 {40 * u}", f"node C {30 * u} {40 * u}"
        rest = "road A B", "road B C", "start A", "goal C", f"cop {10 * u} {30 * u} {15 * u}"
        world = City(map=nodes + rest)
        return [float(value) for value in world.metrics(journey(world)[-1]).values()]

    health, *lengths, _ = corner(1)
    assert health < 100 and lengths == pytest.approx([70, 8])
    assert corner(unit) == pytest.approx([health, 70 * unit, 8 * unit, 0], rel=1e-5)


def test_the_survey_foretells_the_damage_of_any_route():
    world = City(nodes=36, health=1000.0)
    streets, damage = world.layout.streets, survey(*world.layout[:2])
    genomes = 500 * torch.randn(20, len(streets.ends), generator=torch.Generator().manual_seed(0))
    engine = Engine(world, RoadCosts(world, scale=1.0), "batched")
    taken = planned(world, genomes).onward[:, 0, :, None] == streets.exit_roads
    taken &= streets.exit_nodes != torch.arange(36)[:, None]
    health = engine.play(genomes, engine.reset(KEYS)).fitness[:, 0]
    assert health.std() > 1
    torch.testing.assert_close(health, (1000 - (taken * damage).sum((1, 2))).float())


def test_the_scene_shows_the_route_the_weights_and_lasers_exactly_under_fire():
    world = City()
    states = journey(world, torch.arange(32.0))
    for before, state in pairwise(states):
        overlays = {shape.overlay for shape in world.scene(state).shapes}
        assert {"route", "weights", "sight", "names"} <= overlays
        assert ("lasers" in overlays) == (state.health < before.health)
    assert not {"route", "lasers"} & {shape.overlay for shape in world.scene(states[0]).shapes}
