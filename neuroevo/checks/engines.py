"""Checks that both engines can play a world, and that they agree with eager torch."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter

import torch
from torch.utils._pytree import tree_map

from neuroevo.blame import blaming
from neuroevo.checks.probe import Probe, copy
from neuroevo.engines import FusionError, Progress, TargetError
from neuroevo.engines.agreement import eager_step, first_difference, is_close_call, verify
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.hardware import slowdown


def batching(probe: Probe) -> Iterator[str]:
    teams, progress = probe.begin(probe.keys)
    BatchedRunner(probe.game).advance(teams, copy(progress), 1)
    yield from _batched_differences(probe, probe.openings)


def _batched_differences(probe: Probe, episodes: list[list[Progress]]) -> Iterator[str]:
    """One batched step from all these moments at once, against a plain step from each."""
    game = probe.game
    rows = [(n, moment) for n, moments in enumerate(episodes) for moment in moments]
    teams = probe.teams[[n for n, _ in rows]]
    before = tree_map(lambda *leaves: torch.stack(leaves)[:, None], *(moment for _, moment in rows))
    after = BatchedRunner(game).advance(teams, before, 1)
    with blaming("batched scoring"):
        scores = torch.vmap(torch.vmap(game.score))(after)
    for row, (team, (_, old)) in enumerate(zip(teams, rows, strict=True)):
        new, score = tree_map(itemgetter((row, 0)), (after, scores))
        for function, given, batched in (
            (partial(eager_step, game), (team, old), new),
            (game.score, (new,), score),
        ):
            with blaming(f"step {int(new.steps)}, as plain Python,"):
                field = first_difference(function(*copy(given)), batched)
            if field and not is_close_call(function, given, field):
                yield f"a batched step and a plain one disagree on {field} in step {int(new.steps)}"
                return


def fusion(probe: Probe) -> Iterator[str]:
    if type(probe.fused) in (FusionError, TargetError):
        yield f"{probe.fused}\nIt can run with engine=batched; {slowdown(probe.policy)}."


def agreement(probe: Probe) -> Iterator[str]:
    if not isinstance(probe.fused, FusedRunner):
        yield str(probe.fused)
        return
    verify(probe.fused, probe.genome, probe.steps)
    yield from _batched_differences(probe, probe.episodes)
