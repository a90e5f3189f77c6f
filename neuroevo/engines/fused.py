"""The fused engine: a game as one kernel that plays whole episodes."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import loop, random
from neuroevo.blame import blaming
from neuroevo.compiler.kernel import Kernel, TargetName, target_for
from neuroevo.engines.game import Game, Progress, Scores

START = 1  # among the kernel's arguments


class FusedRunner:
    """Scoring, replays and the first-use check all run the same machine code."""

    def __init__(self, game: Game, device: torch.device, target: TargetName | None = None) -> None:
        self.game, self.device = game, device
        teams = game.policy.first_genome().float().expand(1, *game.team_shape)
        keys = random.seed_key(0)[None]
        with blaming("reset"):
            start = game.begin(teams, game.world.reset(keys, 1), keys)
            start = tree_map(lambda leaf: leaf[0, 0], start)
        examples = teams[0], *_apart(start), torch.tensor(1, dtype=torch.int32)
        self.kernel = Kernel(
            self._play, examples, target or target_for(device), device, picked=[START]
        )

    def play(self, teams: Tensor, progress: Progress, limits: Tensor) -> tuple[Scores, Progress]:
        """The scores and the progress, after each episode's own int32 limit of further steps."""
        return self.kernel(teams[:, None], *_apart(progress), limits, details=True)

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        return self.play(teams, progress, self._limit(steps))[1]

    def finish(self, teams: Tensor, progress: Progress, sets: Tensor | None = None) -> Scores:
        """With `sets`, a team plays that row of the progress, apart from its own memory."""
        given = teams[:, None], *_apart(progress), self._limit(self.game.world.max_steps)
        return self.kernel(*given, rows=None if sets is None else {START: sets})

    def _limit(self, steps: int) -> Tensor:
        return torch.full((1, 1), min(steps, 2**31 - 1), dtype=torch.int32, device=self.device)

    def _play(
        self, team: Tensor, start: Progress, memory: Any, steps: Tensor
    ) -> tuple[Scores, Progress]:
        game, first = self.game, start.steps
        progress = loop(
            lambda now: game.running(now) & (now.steps - first < steps),
            lambda now: game.step(team, now),
            start._replace(memory=memory),
            limit=game.world.max_steps,
        )
        return game.score(progress), progress


def _apart(progress: Progress) -> tuple[Progress, Any]:
    """What teams that play the same episodes have in common, and the memory, which is their own."""
    return progress._replace(memory=()), progress.memory
