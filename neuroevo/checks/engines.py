"""Checks that both engines can play a world, and that they agree with eager torch."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.utils._pytree import tree_map

from neuroevo.blame import blaming
from neuroevo.checks.probe import Probe, copy
from neuroevo.engines import FusionError, TargetError
from neuroevo.engines.agreement import eager_step, first_difference, is_close_call, verify
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner


def batching(probe: Probe) -> Iterator[str]:
    teams, progress = probe.begin(probe.keys)
    after = BatchedRunner(probe.game).advance(teams, copy(progress), 1)
    with blaming("batched scoring"):
        torch.vmap(torch.vmap(probe.game.score))(after)
    for episode, (start, *later) in enumerate(probe.openings):
        batched = tree_map(lambda leaf, n=episode: leaf[n, n], after)
        field = first_difference(later[0] if later else start, batched)
        step = partial(eager_step, probe.game)
        if field and not is_close_call(step, (probe.team(episode), start), field):
            yield f"a batched step and an eager one disagree on {field}"
            return


def fusion(probe: Probe) -> Iterator[str]:
    if type(probe.fused) in (FusionError, TargetError):
        yield f"{probe.fused}\nWith engine=batched the world can run without fusing, more slowly."


def agreement(probe: Probe) -> Iterator[str]:
    if not isinstance(probe.fused, FusedRunner):
        yield str(probe.fused)
        return
    verify(probe.fused, probe.genome, probe.steps)
    # The batched engine goes on stepping an episode that has ended, and drops the result.
    for episode, moments in enumerate(probe.episodes):
        probe.step(episode, moments[-1])
