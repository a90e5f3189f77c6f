"""Random graphs, and an interpreter of their genomes that shares no code with the policy."""

import math
import random

import torch

FUNCTIONS = [
    math.tanh,
    lambda x: 1 / (1 + math.exp(-x)),
    lambda x: max(x, 0),
    lambda x: max(x, 0.01 * x),
    lambda x: x if x > 0 else math.exp(x) - 1,
    lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
    lambda x: x / (1 + math.exp(-x)),
    lambda x: x,
    math.sin,
    lambda x: math.exp(-x * x),
    abs,
    lambda x: x * x,
    lambda x: min(max(x, -1), 1),
]


def random_genome(seed, inputs, outputs, genes, recurrent, most=8):
    """Written out by the format's description."""
    dice = random.Random(seed)
    hidden = dice.randint(0, most)
    nodes, connections = [], []
    for node in range(inputs, inputs + outputs + hidden):
        last = node if node >= inputs + outputs else inputs + outputs + hidden
        sources = [*range(inputs), *range(inputs + outputs, last)]
        sources = range(inputs + outputs + hidden) if recurrent else sources
        start = 1 + 4 * (outputs + hidden) + len(connections)
        for source in dice.sample(sources, dice.randint(0, min(len(sources), 6))):
            connections += [source, dice.gauss(0, 0.4)]
        end = 1 + 4 * (outputs + hidden) + len(connections)
        nodes += [start, end, dice.gauss(0, 0.3), dice.randrange(len(FUNCTIONS))]
    listed = [hidden, *nodes, *connections]
    return torch.tensor(listed + [0] * (genes - len(listed)), dtype=torch.float32)


def interpret(genome, outputs, sequence, squash=math.tanh):
    """The outputs at each step."""
    genes, inputs = genome.tolist(), len(sequence[0])
    values, results = {}, []

    def total(node):
        start, end, bias, _ = genes[1 + 4 * node : 5 + 4 * node]
        pairs = (genes[at : at + 2] for at in range(int(start), int(end), 2))
        return bias + sum(weight * values.get(source, 0) for source, weight in pairs)

    for given in sequence:
        values.update(enumerate(given))
        for node in range(outputs, outputs + int(genes[0])):
            values[inputs + node] = FUNCTIONS[int(genes[4 + 4 * node])](total(node))
        results.append([squash(total(node)) for node in range(outputs)])
        values.update(enumerate(results[-1], inputs))
    return results
