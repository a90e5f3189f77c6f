"""Plays genomes against opponents that do not evolve, whatever their policies."""

import math
from collections import defaultdict

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from neuroevo.engines import Engine, Scores
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.engines.seating import Seating, policies_of
from neuroevo.runs.config import Config
from neuroevo.runs.sides import Sides
from neuroevo.subjects import Subject


class FixedOpponents:
    """They take `share` of the games, in turn. One that is listed twice takes two turns."""

    def __init__(
        self, own: Engine, listed: list[Subject], share: float, hardware: Hardware, engines: Engines
    ) -> None:
        self.share, self._listed, self._sides = share, listed, Sides(own)
        self._engines: dict[tuple[Subject, int], Engine] = {}
        for opponent in listed:
            for role, policy in enumerate(policies_of(own.policy)):
                seats = [one.policy if one else policy for one in _seats(opponent, role)]
                seating = Seating(own.world, tuple(seats))
                self._engines[opponent, role] = engines.get(own.world, seating, hardware)

    @property
    def engines(self) -> list[Engine]:
        return list(self._engines.values())

    def turns(self, draws: int, generation: int) -> range:
        """Those of a generation, counted from the run's start, so that no fraction is lost."""
        return range(*(math.floor(n * draws * self.share) for n in (generation - 1, generation)))

    def train(
        self, genomes: Tensor, role: int, turns: range, keys: Tensor, generation: int
    ) -> list[Scores]:
        """`[genomes, episodes]` parts. Each turn has a row of `keys`."""
        team, rows = self._sides.engine.team, defaultdict(list)
        for row, turn in enumerate(turns):
            laps, place = divmod(turn, len(self._listed))
            rows[self._listed[place], (laps + place) % team].append(row)
        return [
            self._play(genomes, role, opponent, agent, keys[own].flatten(), generation)
            for (opponent, agent), own in rows.items()
        ]

    def judge(self, genomes: Tensor, role: int, keys: Tensor, singly: bool) -> Scores:
        """`[genomes, episodes]` means over the opponents and the sides. The steps are totals.

        Genomes play `singly` where each new shape would compile.
        """
        if singly and len(genomes) > 1:
            parts = [self.judge(one, role, keys, singly) for one in genomes.split(1)]
            return tree_map(lambda *rows: torch.cat(rows), *parts)
        agents = range(self._sides.engine.team)
        played = {
            opponent: [self._play(genomes, role, opponent, agent, keys) for agent in agents]
            for opponent in dict.fromkeys(self._listed)
        }
        games = [game for opponent in self._listed for game in played[opponent]]
        return Scores(
            sum((game.fitness for game in games), torch.zeros(())) / len(games),
            tree_map(lambda *own: torch.stack(own).nanmean(0), *(one.metrics for one in games)),
            torch.stack([game.steps for own in played.values() for game in own]).sum(0),
        )

    def _play(
        self,
        genomes: Tensor,
        role: int,
        opponent: Subject,
        agent: int,
        keys: Tensor,
        generation: int = 1,
    ) -> Scores:
        engine = self._engines[opponent, role].in_generation(generation, len(keys))
        assert isinstance(engine.policy, Seating)
        parts = [one.genome if one else genomes for one in _seats(opponent, role)]
        scores = engine.play(engine.policy.join(parts, agent), engine.reset(keys, generation))
        return tree_map(Tensor.cpu, scores._replace(fitness=scores.fitness[..., role]))


def fixed_opponents(
    config: Config, own: Engine, hardware: Hardware, engines: Engines
) -> FixedOpponents | None:
    """The run's, in the world of `own`."""
    listed, share = config.fixed_opponents, config.run.opponent_share
    return FixedOpponents(own, listed, share, hardware, engines) if listed else None


def _seats(opponent: Subject, role: int) -> list[Subject | None]:
    """Who has each seat of a `Seating`. The one that is left empty is the genome's."""
    if not opponent.role:
        return [None, opponent]
    return [None if n == role else one for n, one in enumerate(opponent.by_role().values())]
