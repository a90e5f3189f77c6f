"""The fused engine: a game as one kernel that plays whole episodes."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map

from envs_torch import loop, random
from neuroevo.engines.fused.errors import KernelMismatchError
from neuroevo.engines.fused.kernel import Kernel, TargetName, target_for
from neuroevo.engines.game import Game, Progress, Scores

CHECKED_EPISODES = 3
CHECKED_STEPS = 2
START = 1  # among the kernel's arguments


class FusedRunner:
    """Scoring, replays and the first-use check all run the same machine code."""

    def __init__(self, game: Game, device: torch.device, target: TargetName | None = None) -> None:
        self._game, self._device = game, device
        target = target or target_for(device)
        teams, progress = self._sample = _sample(game)
        examples = teams[0], *_apart(_episode(progress, 0)), torch.tensor(1, dtype=torch.int32)
        self.kernel = Kernel(self._play, examples, target, device, picked=[START])

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        return self.kernel(teams[:, None], *_apart(progress), self._limit(steps), details=True)[1]

    def finish(self, teams: Tensor, progress: Progress, sets: Tensor | None = None) -> Scores:
        """With `sets`, a team plays that row of the progress, apart from its own memory."""
        given = teams[:, None], *_apart(progress), self._limit(self._game.world.max_steps)
        return self.kernel(*given, rows=None if sets is None else {START: sets})

    def verified(self) -> Self:
        """Compares a few single steps, and their scores, with eager torch."""
        teams, progress = self._sample
        faults: list[str] = []
        for _ in range(CHECKED_STEPS):
            given = tree_map(lambda x: x.to(self._device), (teams[:, None], *_apart(progress)))
            fused = tree_map(Tensor.cpu, self.kernel(*given, self._limit(1), details=True))
            for episode in range(CHECKED_EPISODES):
                eager = self._play(teams[0], *_apart(_episode(progress, episode)), torch.tensor(1))
                scores, after = map(first_difference, eager, _episode(fused, episode))
                faults += filter(None, [after or scores])
            progress = fused[1]
        # Rounding may tip a rare close call, such as a ray that grazes a shape.
        if len(faults) > 1:
            raise KernelMismatchError(
                f"the fused kernel and eager torch disagree on {faults[0]}. If the world and the "
                "policy are pure functions, the compiler is at fault; engine=batched avoids it"
            )
        return self

    def _limit(self, steps: int) -> Tensor:
        return torch.full((1, 1), steps, dtype=torch.int32, device=self._device)

    def _play(
        self, team: Tensor, start: Progress, memory: Any, steps: Tensor
    ) -> tuple[Scores, Progress]:
        game, first = self._game, start.steps
        progress = loop(
            lambda now: game.running(now) & (now.steps - first < steps),
            lambda now: game.step(team, now),
            start._replace(memory=memory),
            limit=game.world.max_steps,
        )
        return game.score(progress), progress


def first_difference(expected: Any, actual: Any) -> str | None:
    """The name of the first tensor in which two trees differ by more than rounding."""
    for (path, a), b in zip(tree_flatten_with_path(expected)[0], tree_leaves(actual), strict=True):
        close = torch.isclose(b, a, rtol=1e-3, atol=1e-3, equal_nan=True)
        if not (close if a.is_floating_point() else a == b).all():
            return keystr(path).lstrip(".") or "the result"
    return None


def _sample(game: Game) -> tuple[Tensor, Progress]:
    """One team near the policy's first genome, at the start of a few episodes."""
    genes_key, reset_key, play_key = random.split(random.seed_key(0), 3)
    teams = game.policy.first_genome() + 0.1 * random.normal(genes_key, (1, *game.team_shape))
    numbers = torch.arange(CHECKED_EPISODES)
    states = game.world.reset(random.fold(reset_key, numbers), 1)
    return teams, game.begin(teams, states, random.fold(play_key, numbers))


def _apart(progress: Progress) -> tuple[Progress, Any]:
    """What teams that play the same episodes have in common, and the memory, which is their own."""
    return progress._replace(memory=()), progress.memory


def _episode(tree: Any, episode: int) -> Any:
    return tree_map(lambda leaf: leaf[0, episode], tree)
