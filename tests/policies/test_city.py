import pytest
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import neuroevo
from envs_torch.city import City
from envs_torch.city.driving import survey
from envs_torch.city.rules import SHIPPED_MAP
from neuroevo.errors import UserError

QUIET = {"gif": False, "progress": False}


def scores(subject, *overrides):
    metrics = neuroevo.evaluate(subject, *overrides, episodes=1)["metrics"]
    return metrics["health"]["mean"], metrics["length"]["mean"]


def every_route(world):
    """The damage and the length of each route that visits no node twice."""
    city, damages = world.city, survey(*world.layout[:2]).tolist()
    exits, lengths = city.exits, city.road_lengths

    def onward(nodes, damage, length):
        if nodes[-1] == city.goal:
            yield damage, length
            return
        for (road, node), cost in zip(exits[nodes[-1]], damages[nodes[-1]], strict=False):
            if node not in nodes:
                yield from onward([*nodes, node], damage + cost, length + lengths[road])

    return list(onward([city.start], 0, 0))


def test_the_baselines_are_the_best_of_all_routes_whatever_the_heuristic():
    routes = every_route(City())
    safest, shortest = min(routes), min(routes, key=lambda route: route[1])
    for name, (damage, length) in {"safest": safest, "shortest": shortest}.items():
        found = scores(f"baseline:{name}", "env.heuristic=squared")
        assert found == pytest.approx((100 - damage, length))


def test_the_shipped_maps_shortest_route_is_among_the_worst():
    routes = every_route(City())
    damage, length = min(routes, key=lambda route: route[1])
    rivals = [other for other, distance in routes if distance <= 1.5 * length]
    assert len(City().city.nodes) == 18 and len(rivals) > 50
    assert sum(other < damage for other in rivals) > 0.9 * len(rivals)


def test_the_safest_route_on_a_large_map_is_dijkstras_on_damage():
    streets, police = City(nodes=400, map_seed=9).layout[:2]
    sources = torch.arange(400).repeat_interleave(4)
    damages = survey(streets, police).flatten() + 1e-12
    graph = coo_array((damages.numpy(), (sources.numpy(), streets.exit_nodes.flatten().numpy())))
    health, _ = scores("baseline:safest", "env.nodes=400", "env.map_seed=9")
    assert health == pytest.approx(100 - dijkstra(graph, indices=0)[399], abs=1e-3)


def test_the_champion_keeps_as_much_health_as_the_safest_route():
    assert scores("champion:city")[0] == scores("baseline:safest")[0] == 89


def test_the_default_search_nears_the_safest_route_of_a_generated_map(tmp_path):
    world = "env.nodes=100", "env.map_seed=1"
    target = 0.98 * scores("baseline:safest", *world)[0]
    stop = {"fitness": target, "generations": 60}
    run = neuroevo.train("env=city", *world, stop=stop, out=tmp_path / "run", **QUIET)
    assert run.score >= target and run.status["generation"] > 1


def test_the_originals_search_starts_on_the_shortest_route_and_only_adds_weight(tmp_path):
    run = neuroevo.train(
        "experiment=city-original", "stop.generations=40", out=tmp_path / "run", **QUIET
    )
    first, last = neuroevo.load(run, generation=1), neuroevo.load(run)
    assert not first.genome.any() and last.genome.min() >= 0
    assert run.score > scores(first)[0] == scores("baseline:shortest")[0]


def test_a_run_and_its_export_outlive_their_map_file(tmp_path):
    file, export = tmp_path / "my town.txt", tmp_path / "export.pt"
    text = SHIPPED_MAP.read_text().replace("Depot", "Dépôt") + "cop 0 -9 900 0.125 # ${secret}"
    file.write_text(text, encoding="utf-8")
    run = neuroevo.train(
        "env=city", f"env.map={file}", "stop.generations=1", out=tmp_path / "run", **QUIET
    )
    neuroevo.export(run, export)

    file.write_text(text.replace("0.125", "0.25"), encoding="utf-8")
    assert scores(export, f"env.map={file}")[0] < run.score == scores(export)[0] < 89
    file.write_text(text.replace("road Mill     Market", "road Mill Square"), encoding="utf-8")
    with pytest.raises(UserError, match="does not fit"):
        scores(export, f"env.map={file}")

    file.unlink()
    resumed = neuroevo.resume(run, "stop.generations=2", progress=False)
    assert resumed.status["generation"] == 2 and resumed.score >= run.score


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    for name, generations in (("broken", 2), ("whole", 4)):
        neuroevo.train("env=city", f"stop.generations={generations}", out=tmp_path / name, **QUIET)
    neuroevo.resume(tmp_path / "broken", "stop.generations=4", progress=False)
    pools = [
        torch.load(tmp_path / name / "checkpoint.pt")["search"] for name in ("broken", "whole")
    ]
    torch.testing.assert_close(*pools, rtol=0, atol=0)
