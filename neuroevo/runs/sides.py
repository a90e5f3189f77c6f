"""Plays games in which each side has a genome of its own. A side is an agent, or else a role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map

from envs_torch.roles import roles_of
from neuroevo.engines import Engine, Scores
from neuroevo.engines.seating import Seating
from neuroevo.engines.transfer import moved

LAUNCH_BYTES = 2**28  # of genes, since each game has a copy of its players'


@dataclass(frozen=True)
class Sides:
    """A line-up is one genome for each role, end to end. Without roles it is one for all sides."""

    engine: Engine

    @property
    def roles(self) -> int:
        return len(roles_of(self.engine.world)) or 1

    @property
    def count(self) -> int:
        return self.roles * self.engine.team

    def role_at(self, side: int) -> int:
        return side // self.engine.team

    def split(self, lineups: Tensor) -> list[Tensor]:
        """Each role's genes."""
        policy = self.engine.policy
        return list(policy.split(lineups)) if isinstance(policy, Seating) else [lineups]

    def play(
        self,
        genomes: Sequence[Tensor],
        games: Tensor,
        launch: Callable[[Tensor, Tensor], Scores],
        size: int | None = None,
    ) -> Scores:
        """`games` is `[N, sides]` rows of each role's `genomes`. Fitness is `[N, episodes, sides]`.

        `launch` gets what the engine plays, and the numbers of those games. With a `size`, it
        always gets that many.
        """
        team, parts = self.engine.team, []
        genomes = [own.to(self.engine.device) for own in genomes]
        fitting = max(1, LAUNCH_BYTES // (team * sum(own[0].nbytes for own in genomes)))
        numbers = torch.arange(len(games) + -len(games) % (size or 1)) % len(games)
        for some in numbers.split(size or fitting):
            rows = games[some].to(self.engine.device)
            if team == 1:
                teams = torch.cat([own[rows[:, role]] for role, own in enumerate(genomes)], 1)
                parts.append(launch(teams, some))
            else:
                scores = launch(genomes[0].index_select(0, rows.flatten()), some)
                shared = tree_map(lambda leaf: leaf[::team], scores[1:])
                parts.append(Scores(scores.fitness.unflatten(0, (-1, team)).mT, *shared))
        whole, structure = tree_flatten(tree_map(lambda *x: torch.cat(x)[: len(games)], *parts))
        return structure.unflatten(moved(whole, "cpu"))
