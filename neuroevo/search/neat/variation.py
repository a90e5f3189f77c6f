"""Crossover and mutation, for all of a generation's children at once."""

from typing import TYPE_CHECKING

import numpy as np

from neuroevo.policies.neat import GraphNetwork
from neuroevo.policies.neat.activations import NAMES
from neuroevo.search.neat.genes import FIRST_HIDDEN, ID_BITS, ITSELF, Genes, key

if TYPE_CHECKING:
    from neuroevo.search.neat.settings import NEAT

TRIES = 6  # at a connection that a genome does not have yet
MIXER = 0x5851F42D4C957F2D  # Knuth's multiplier, which scatters an innovation number's bits

NewGenes = tuple[np.ndarray, np.ndarray, np.ndarray]  # the arguments of `Genes.plus`


class Variation:
    """`refused` counts the mutations that each of the policy's caps has stopped."""

    def __init__(self, settings: "NEAT", policy: GraphNetwork, chance: np.random.Generator) -> None:
        self._settings, self._policy, self._chance = settings, policy, chance
        self._kinds = np.array([NAMES.index(name) for name in policy.activations], np.int8)
        self.refused = dict.fromkeys(policy.CAPS, 0)

    def first_population(self) -> Genes:
        """No hidden nodes, and the share `first_connections` of those from inputs to outputs."""
        settings, policy, size = self._settings, self._policy, self._settings.population
        sources = np.append(np.arange(policy.inputs), ITSELF)
        targets = policy.inputs + np.arange(policy.outputs)
        keys = key(np.arange(size)[:, None, None], targets[:, None], sources)
        direct = policy.inputs * policy.outputs
        count = min(round(settings.first_connections * direct), policy.max_connections or 0)
        present = np.ones(keys.shape, bool)
        if count < direct:
            chosen = self._chance.permuted(np.tile(np.arange(direct) < count, (size, 1)), axis=1)
            present[..., :-1] = chosen.reshape(size, policy.outputs, policy.inputs)
        keys = keys[present]
        weight = settings.first_scale * self._chance.standard_normal(len(keys), np.float32)
        return Genes(size, keys, weight, np.zeros(len(keys), np.int8))

    def crossed(self, parents: Genes, fitter: np.ndarray, mates: np.ndarray) -> Genes:
        """A gene that both parents have comes from either, and any other from the fitter."""
        children = parents.of(fitter)
        moves = np.repeat(key(mates - np.arange(len(mates)), 0, 0), children.lengths)
        mated = np.repeat(mates != fitter, children.lengths)
        rows = np.flatnonzero(mated & self._chance.integers(2, size=len(mated), dtype=bool))
        theirs, matching = parents.find(children.keys[rows] + moves[rows])
        rows, theirs = rows[matching], theirs[matching]
        children.weight[rows] = parents.weight[theirs]
        children.activation[rows] = parents.activation[theirs]
        return children

    def mutated(self, children: Genes, mutants: np.ndarray) -> Genes:
        """`mutants` says which may change. Each has at most one change of shape."""
        settings = self._settings
        self._mutate_weights(children, mutants)
        if len(self._kinds) > 1:
            self._mutate_activations(children, mutants)
        rates = settings.structural_rates
        change = np.searchsorted(np.cumsum(rates), self._chance.random(children.size), "right")
        new_node, new_connection, lost_node, lost_connection = (
            np.flatnonzero(mutants & (change == n)) for n in range(len(rates))
        )
        split, nodes = self._split(children, new_node)
        connections = self._connected(children, new_connection)
        kept = self._without(children, lost_node, lost_connection)
        kept[split] = False
        added = (np.concatenate(column) for column in zip(nodes, connections, strict=True))
        return children.only(kept).plus(*added)

    def _mutate_weights(self, children: Genes, mutants: np.ndarray) -> None:
        settings, chance = self._settings, self._chance
        # Some children take small steps and some large, so that one setting suits many worlds.
        scales = settings.mutation_scale / settings.scale_spread ** chance.random(children.size)
        rates = np.repeat(np.float32(settings.mutation_rate) * mutants, children.lengths)
        rows = np.flatnonzero(chance.random(len(rates), np.float32) < rates)
        noise = chance.standard_normal(len(rows), np.float32)
        moved = children.weight[rows] + scales.astype(np.float32)[children.genome[rows]] * noise
        children.weight[rows] = moved.clip(-settings.max_weight, settings.max_weight)

    def _mutate_activations(self, children: Genes, mutants: np.ndarray) -> None:
        rows = children.node_rows
        rows = rows[(children.target[rows] >= FIRST_HIDDEN) & mutants[children.genome[rows]]]
        rows = rows[self._chance.random(len(rows)) < self._settings.activation_rate]
        children.activation[rows] = self._chance.choice(self._kinds, len(rows))

    def _split(self, genes: Genes, genomes: np.ndarray) -> tuple[np.ndarray, NewGenes]:
        """A new node in place of a connection, whose row is given too. It changes little."""
        genomes = self._with_room(genes, genomes[genes.connections[genomes] > 0], nodes=1)
        rows = self._any_connection(genes, genomes)
        source, target = genes.source[rows], genes.target[rows]
        high = np.where(target >= FIRST_HIDDEN, target, ITSELF)
        low = np.where((source >= FIRST_HIDDEN) & (source < high), source, FIRST_HIDDEN)
        spot = (key(np.zeros_like(target), target, source) * MIXER >> 40) & 0xFFFF
        node = low + (high - low) * (0x8000 + spot) // 0x20000  # in the middle half
        # A genome may have split this connection before, and then gained it again.
        node += genes.find(key(genomes, node, ITSELF))[1]
        free = (low < node) & (node < high) & ~genes.find(key(genomes, node, ITSELF))[1]
        genomes, rows, source, target, node = (
            part[free] for part in (genomes, rows, source, target, node)
        )
        keys = key(genomes, node, source), key(genomes, node, ITSELF), key(genomes, target, node)
        weights = np.ones(len(rows)), np.zeros(len(rows)), genes.weight[rows]
        kinds = np.tile(self._chance.choice(self._kinds, len(rows)), 3)
        return rows, (np.concatenate(keys), np.concatenate(weights), kinds)

    def _connected(self, genes: Genes, genomes: np.ndarray) -> NewGenes:
        policy, chance = self._policy, self._chance
        genomes = self._with_room(genes, genomes, nodes=0)[:, None]
        shape, nodes = (len(genomes), TRIES), genes.nodes[genomes]

        def ids(places: np.ndarray) -> np.ndarray:
            return genes.target[genes.node_rows[genes.node_bounds[genomes] + places]]

        target = ids(chance.integers(nodes, size=shape))
        source = chance.integers(policy.inputs + nodes, size=shape)
        source = np.where(
            source < policy.inputs, source, ids(np.maximum(source - policy.inputs, 0))
        )
        keys = key(genomes, target, source)
        allowed = ~genes.find(keys)[1]
        if not policy.recurrent:
            onward = (source >= FIRST_HIDDEN) & ((target < FIRST_HIDDEN) | (source < target))
            allowed &= (source < policy.inputs) | onward
        keys = keys[np.arange(len(keys)), allowed.argmax(1)][allowed.any(1)]
        weight = self._settings.first_scale * chance.standard_normal(len(keys))
        return keys, weight, np.zeros(len(keys), np.int8)

    def _without(
        self, genes: Genes, lose_node: np.ndarray, lose_connection: np.ndarray
    ) -> np.ndarray:
        """Which rows stay. What then leads to no output goes too, so every gene is live."""
        outputs, kept = self._policy.outputs, np.ones(len(genes.keys), bool)
        lose_connection = lose_connection[genes.connections[lose_connection] > 0]
        kept[self._any_connection(genes, lose_connection)] = False
        lose_node = lose_node[genes.nodes[lose_node] > outputs]
        lost = np.full(genes.size, -1)
        places = genes.node_bounds[lose_node] + self._chance.integers(
            outputs, genes.nodes[lose_node]
        )
        lost[lose_node] = genes.target[genes.node_rows[places]]

        changed = np.concatenate(
            [lose_node, lose_connection[genes.nodes[lose_connection] > outputs]]
        )
        rows = genes.rows_of(np.sort(changed))
        source, owner = genes.source[rows], genes.genome[rows]
        kept[rows] &= source != lost[owner]
        # The rows of a node's own gene and of its connections share their key but for the source.
        nodes, node_of = np.unique(genes.keys[rows] >> ID_BITS, return_inverse=True)
        feeding = kept[rows] & (source >= FIRST_HIDDEN) & (source != ITSELF)
        feeders = np.searchsorted(nodes, key(owner, source, 0)[feeding] >> ID_BITS)
        fed, live = node_of[feeding], (nodes & ITSELF) < FIRST_HIDDEN
        while len(reached := feeders[live[fed] & ~live[feeders]]):
            live[reached] = True
        kept[rows] &= live[node_of]
        return kept

    def _any_connection(self, genes: Genes, genomes: np.ndarray) -> np.ndarray:
        first = genes.bounds[genomes] - genes.node_bounds[genomes]
        return genes.connection_rows[first + self._chance.integers(genes.connections[genomes])]

    def _with_room(self, genes: Genes, genomes: np.ndarray, nodes: int) -> np.ndarray:
        """Those that can take this many more nodes, and one more connection."""
        policy = self._policy
        sizes = genes.nodes[genomes] - policy.outputs + nodes, genes.connections[genomes] + 1
        room = np.ones(len(genomes), bool)
        for cap, size in zip(policy.CAPS, sizes, strict=True):
            fits = size <= getattr(policy, cap)
            self.refused[cap] += int(len(fits) - fits.sum())
            room &= fits
        return genomes[room]
