"""Checks that both engines can play a world, and that they agree with eager torch."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import random
from neuroevo.checks.faults import blaming
from neuroevo.checks.probe import Probe, copy
from neuroevo.engines import Progress
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused.runner import first_difference

NUDGE = 1e-5  # some hundred times float32's rounding
NUDGES = 12
CLOSE_CALL_SHARE = 0.1  # of the compared steps, at most


def batching(probe: Probe) -> Iterator[str]:
    teams, progress = probe.begin(probe.keys)
    with blaming("a batched step"):
        after = BatchedRunner(probe.game).advance(teams, copy(progress), 1)
    with blaming("batched scoring"):
        torch.vmap(torch.vmap(probe.game.score))(after)
    for episode, (start, *later) in enumerate(probe.openings):
        batched = tree_map(lambda leaf, n=episode: leaf[n, n], after)
        field = first_difference(later[0] if later else start, batched)
        if field and not _is_close_call(probe, episode, start):
            yield f"a batched step and an eager one disagree on {field}"
            return


def fusion(probe: Probe) -> Iterator[str]:
    if isinstance(probe.fused, Exception):
        yield f"{probe.fused}\nWith engine=batched the world can run without fusing, more slowly."


def agreement(probe: Probe) -> Iterator[str]:
    """Repeats fused steps from all over the episodes in eager torch, and then their scoring."""
    close_calls = 0
    for episode, moments in enumerate(probe.episodes):
        for before, fused in pairwise(moments):
            if fused.steps > before.steps + 1:
                continue
            if field := first_difference(probe.step(episode, before), fused):
                close_calls += 1
                rare = close_calls <= max(1, CLOSE_CALL_SHARE * probe.steps)
                if not (rare and _is_close_call(probe, episode, before)):
                    yield _mismatch(f"{field} in step {int(fused.steps)}")
                    return
        # The batched engine goes on stepping an episode that has ended, and drops the result.
        probe.step(episode, moments[-1])
        with blaming("scoring"):
            eager = probe.game.score(copy(moments[-1]))
        if field := first_difference(eager, probe.finish(episode, moments[-1])):
            yield _mismatch(f"{field} at the end of an episode")
            return


def _mismatch(where: str) -> str:
    return (
        f"the fused engine and eager torch disagree on {where}. Either the world does something "
        "that is no torch op, or this is a fault in the compiler; engine=batched avoids it."
    )


def _is_close_call(probe: Probe, episode: int, before: Progress) -> bool:
    """Whether rounding alone can change this step, as when a ray grazes a shape."""
    team = probe.team(episode)
    expected = probe.game.step(team, copy(before))
    return any(
        first_difference(expected, probe.game.step(*_nudged((team, before), key)))
        for key in random.split(probe.keys[0], NUDGES)
    )


def _nudged(tree: Any, key: Tensor) -> Any:
    def nudge(leaf: Tensor) -> Tensor:
        nonlocal key
        key = random.fold(key, 0)
        if not leaf.is_floating_point():
            return leaf.clone()
        return leaf * random.uniform(key, tuple(leaf.shape), 1 - NUDGE, 1 + NUDGE)

    return tree_map(nudge, tree)
