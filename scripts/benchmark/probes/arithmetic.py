"""Counts the arithmetic in a live step, with a kernel that keeps a tally as it plays."""

from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch

from neuroevo.compiler import kernel
from neuroevo.compiler.expr import Buffer, const, load, ordered, walk
from neuroevo.compiler.program import (
    Reduce,
    Statement,
    Store,
    all_blocks,
    assign,
    expressions,
    extent,
)
from neuroevo.compiler.trace import Trace, trace
from scripts.benchmark.probes.caches import empty_caches
from scripts.benchmark.probes.timing import Read
from scripts.benchmark.probes.workloads import workload

COSTS = {"load": 0, "bitcast": 0, "fma": 2}  # any other op counts 1
MOST_GENOMES = 48


def operations(statement: Statement) -> int:
    """Each value once for each combination of the axes that it depends on.

    Values that depend on no data, such as most indices, cost nothing.
    """
    values = (value for value in walk(*expressions(statement)) if value.buffers)
    count = sum(COSTS.get(value.op, 1) * extent(ordered(value.axes)) for value in values)
    if isinstance(statement, Reduce):
        count += len(statement.terms) * extent(statement.axes + statement.over)
    return count


def tallied(traced: Trace) -> Trace:
    """Makes the first number of the summary the count of operations carried out."""
    body, tally = traced.program.body, Buffer((), torch.float64)
    for block in all_blocks(body):
        block.append(assign(tally, load(tally) + sum(map(operations, block))))
    result, _ = traced.summary.leaves[0]
    body.insert(0, assign(tally, const(0, torch.float64)))
    body.append(Store(result, (const(0),), load(tally).to(result.dtype)))
    return traced


def tallying() -> AbstractContextManager:
    return patch.object(kernel, "trace", lambda *arguments: tallied(trace(*arguments)))


def count(device: str, population: int, episodes: int, **settings: Any) -> Read:
    """Both targets print the same program, so the CPU counts for either."""
    load = workload(**settings)
    # The first-use check would find that the tally is not the fitness.
    with empty_caches(), tallying(), patch("neuroevo.engines.engine.verify_once"):
        engine = load.engine("fused", "cpu")
        genomes = load.genomes(min(population, MOST_GENOMES), "cpu")
        scores = engine.play(genomes, load.episodes(engine, episodes))
    *agents, _ = engine.games[0].team_shape
    tallies = scores.fitness[:: agents[0] if agents else 1]
    return lambda: {"operations": float(tallies.double().sum() / scores.steps.sum())}
