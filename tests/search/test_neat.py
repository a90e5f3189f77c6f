"""NEAT's operators keep every genome a sound graph, and its species do their job."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from envs_torch.cartpole import CartPole
from envs_torch.settings import SettingError
from envs_torch.xor import Xor
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.search import Outcome, Task
from neuroevo.search.neat import NEAT
from neuroevo.search.neat.genes import INNOVATION, Genes
from neuroevo.search.neat.species import Species, distances, offspring
from neuroevo.search.neat.variation import Variation

POLICY = GraphNetwork(CartPole(), activation=("tanh", "relu", "sin"), max_nodes=6)
RESTLESS = NEAT(60, add_node=0.4, add_connection=0.4, remove_node=0.1, remove_connection=0.1)
pytestmark = pytest.mark.filterwarnings("error")


def start(search=RESTLESS, policy=POLICY):
    return search.start(Task(policy.first_genome(), policy=policy))


def by_chance(genomes, seed):
    return torch.rand(len(genomes), generator=torch.Generator().manual_seed(seed))


def advance(searcher, seeds, fitness=by_chance):
    for seed in seeds:
        searcher.tell(Outcome(fitness(genomes := searcher.ask(seed), seed)))
    return genomes.clone()


def graphs(genomes):
    return [Graph.read(genome, 4, 2) for genome in genomes]


def as_dicts(genes):
    own = zip(genes.bounds, genes.bounds[1:], strict=False)
    keys, weights = (genes.keys & INNOVATION).tolist(), genes.weight.tolist()
    return [dict(zip(keys[a:b], weights[a:b], strict=True)) for a, b in own]


def grown(seed=0, generations=12):
    variation = Variation(RESTLESS, POLICY, np.random.default_rng(seed))
    genes = variation.first_population()
    for _ in range(generations):
        genes = variation.mutated(genes, np.ones(genes.size, bool))
    return variation, genes


@pytest.mark.parametrize("recurrent", [False, True])
def test_every_genome_stays_a_pruned_graph_within_its_caps(recurrent):
    policy = replace(POLICY, recurrent=recurrent, max_connections=20)
    searcher, seen = start(policy=policy), []
    for seed in range(0, 120, 10):
        seen += graphs(advance(searcher, range(seed, seed + 10)))
    for graph in seen:
        policy.require_fit(graph)
        edges = list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))
        assert len(set(edges)) == len(edges)
        live = {4, 5}
        for _ in graph.bias:
            live |= {source for source, target in edges if target in live}
        assert live >= set(range(6, 6 + graph.hidden))
    assert max(graph.hidden for graph in seen) == 6
    assert max(len(graph.weight) for graph in seen) == 20
    assert any(graph.delayed.any() for graph in seen) == recurrent
    assert len({kind for graph in seen for kind in graph.activation[2:]}) == 3


def test_the_same_change_has_the_same_innovation_numbers_in_any_genome_and_generation():
    splits = replace(RESTLESS, add_node=1, add_connection=0, remove_node=0, remove_connection=0)
    shapes = set()
    for seed in range(3):
        variation = Variation(splits, POLICY, np.random.default_rng(seed))
        genes = variation.mutated(variation.first_population(), np.ones(60, bool))
        shapes |= set(map(frozenset, as_dicts(genes)))
    assert len(shapes) == 8  # one for each connection that there was to split


def test_a_child_has_the_fitter_parents_shape_and_matching_genes_from_either():
    variation, genes = grown()
    fitter, mates = np.arange(60), np.arange(60)[::-1]
    parents, from_mate, matching = as_dicts(genes), 0, 0
    for n, child in enumerate(as_dicts(variation.crossed(genes, fitter, mates))):
        own, mate = parents[n], parents[mates[n]]
        assert child.keys() == own.keys()
        assert all(weight in (own[key], mate.get(key)) for key, weight in child.items())
        from_mate += sum(weight != own[key] for key, weight in child.items())
        matching += len(own.keys() & mate.keys())
    assert from_mate / matching == pytest.approx(0.5, abs=0.08)


def test_distances_follow_their_definition():
    (_, genes), (_, others) = grown(), grown(1, 3)
    table = distances(genes, others, 0.7)
    for row, one in zip(table, as_dicts(genes), strict=True):
        for distance, other in zip(row, as_dicts(others), strict=True):
            gaps = [(one[key] - other[key]) ** 2 for key in one.keys() & other.keys()]
            expected = len(one.keys() ^ other.keys()) + 0.7 * np.mean(gaps) ** 0.5
            assert distance == pytest.approx(expected, abs=1e-3)


def test_a_graph_goes_into_genes_and_comes_back():
    genomes = advance(start(policy=(policy := replace(POLICY, recurrent=True))), range(30))
    for genome, graph in zip(genomes, graphs(genomes), strict=True):
        back = Graph.read(Genes.from_graph(graph).genomes(policy)[0], 4, 2)
        assert torch.equal(back.genome(policy.genes), genome)


@pytest.mark.parametrize("rate", [0.0, 0.2, 1.0])
def test_the_mutation_rate_is_per_weight(rate):
    still = NEAT(200, rate, add_node=0, add_connection=0, remove_node=0, remove_connection=0)
    variation = Variation(still, POLICY, np.random.default_rng(0))
    before = (genes := variation.first_population()).weight.copy()
    changed = variation.mutated(genes, np.ones(200, bool)).weight != before
    assert changed.mean() == pytest.approx(rate, abs=0.03)


def test_fitness_is_shared_and_a_stagnant_species_dies_unless_it_leads():
    members = np.array([0, 0, 0, 1, 0, 0, 0, 2, 3])  # from the best to the worst
    fresh = Species(np.arange(4), np.zeros(4), np.zeros(4, int))
    settings = NEAT(1000, pressure=1.0)
    counts = offspring(fresh, members, np.arange(9), settings)
    assert counts[0] == pytest.approx(counts[1], abs=2)  # six members, and one at their mean
    assert counts[1] > counts[2] > counts[3] > 0
    counts = offspring(fresh._replace(idle=np.full(4, 99)), members, np.arange(9), settings)
    assert counts.sum() == 1000
    assert (counts > 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("level", [0.0, -1e30, torch.nan])
@pytest.mark.parametrize("population", [2, 3, 50])
def test_flat_fitness_brings_no_extinction_and_no_bloat(level, population):
    searcher = start(NEAT(population, stagnation=1))
    genomes = advance(searcher, range(60), lambda genomes, _: torch.full((len(genomes),), level))
    assert len(genomes) == population
    assert genomes.isfinite().all()
    assert 4 < searcher.figures()["neat/connections_mean"] < 12


@pytest.mark.parametrize("wanted", [3, 12])
def test_the_threshold_finds_the_wanted_number_of_species(wanted):
    searcher, counts = start(NEAT(species=wanted)), []
    for seed in range(80):
        advance(searcher, [seed])
        counts.append(searcher.figures()["neat/species"])
    assert np.mean(counts[30:]) == pytest.approx(wanted, rel=0.3)
    assert max(counts) <= 2 * wanted


def test_the_best_genome_passes_on_unchanged():
    searcher = start()
    for seed in range(30):
        advance(searcher, [seed])
        [best] = searcher.favourites()
        assert (advance(searcher, [seed + 100]) == best).all(1).any()


@pytest.mark.parametrize("stop", [1, 2, 9])
def test_it_resumes_exactly_and_with_another_population(stop):
    whole = advance(start(), range(14))
    advance(searcher := start(), range(stop))
    torch.save(searcher.state_dict(), file := io.BytesIO())
    for population in (60, 7, 200):
        resumed = start(replace(RESTLESS, population=population))
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        genomes = advance(resumed, range(stop, 14))
        assert torch.equal(genomes, whole) if population == 60 else len(genomes) == population


def test_a_sparse_start_has_that_share_of_the_connections():
    firsts = graphs(start(NEAT(first_connections=0.25)).ask(0))
    assert {len(graph.weight) for graph in firsts} == {2}
    assert {source for graph in firsts for source in graph.source} == {0, 1, 2, 3}
    assert advance(start(NEAT(first_connections=0.0)), range(5)).isfinite().all()


def test_it_grows_the_hidden_node_that_xor_needs():
    policy = GraphNetwork(Xor(), output_activation="sigmoid")
    engine = Engine(policy.world, policy)
    episodes = engine.reset(episode_keys(0, Stream.TRAINING, 1))
    for seed in range(0, 500, 100):
        searcher = start(NEAT(), policy)
        advance(
            searcher, range(seed, seed + 60), lambda x, _: engine.play(x, episodes).fitness[:, 0]
        )
        assert searcher.scored()[1].max() >= 3.9
        assert searcher.figures()["neat/nodes_best"] >= 1


@pytest.mark.parametrize(
    "settings", [{"population": 10**6}, {"add_node": 2}, {"parents": 0}, {"mutation_rate": -1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        NEAT(**settings)
