"""One subject against another, on each side in turn, on the same episodes."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from envs_torch.roles import roles_of, side_names
from neuroevo.engines import Scores
from neuroevo.engines.hardware import Engines
from neuroevo.intervals import interval, rate_interval, statistics
from neuroevo.subjects import inline
from neuroevo.subjects.evaluation import Trial, play_lineup
from neuroevo.subjects.lineup import Lineup
from neuroevo.subjects.opponents import facing, match_world, require_meeting
from neuroevo.subjects.subject import Subject

RESULTS = {"wins": 1, "draws": 0, "losses": -1}


@dataclass(frozen=True, eq=False)
class Match:
    """Each tensor is `[episodes, sides]`, where the sides are those that the subject took.

    Where it took every role in turn, `opponent_fitness` is what the opponent got in the same role
    against it, since two roles' scores need not compare.
    """

    subject: Subject
    opponent: Subject
    sides: tuple[str, ...]
    fitness: Tensor
    opponent_fitness: Tensor
    metrics: dict[str, Tensor]

    @property
    def lead(self) -> Tensor:
        return self.fitness - self.opponent_fitness

    @property
    def results(self) -> Tensor:
        """1 for a win, 0 for a draw and -1 for a loss. A fitness that is not finite ranks last."""
        ours, theirs = (
            one.nan_to_num(-torch.inf, -torch.inf, -torch.inf)
            for one in (self.fitness, self.opponent_fitness)
        )
        # A mean over several agents rounds, so equal scores may differ in their last bits.
        level = torch.isclose(ours, theirs, rtol=1e-6, atol=0)
        return torch.where(level, 0, torch.where(ours > theirs, 1, -1))

    @property
    def wins(self) -> int:
        return int((self.results > 0).sum())

    @property
    def draws(self) -> int:
        return int((self.results == 0).sum())

    @property
    def losses(self) -> int:
        return int((self.results < 0).sum())

    def summary(self) -> dict[str, Any]:
        """What `eval --against --json` prints."""
        names = {"subject": self.subject.label, "against": self.opponent.label}
        sides = {side: self._summary(slice(n, n + 1)) for n, side in enumerate(self.sides)}
        summary = names | self._summary(slice(None)) | {"sides": sides}
        if len(sides) > 1 and not self.subject.role:  # a better side may win every single game
            ours, theirs = self.fitness.mean(1, True), self.opponent_fitness.mean(1, True)
            whole = replace(self, fitness=ours, opponent_fitness=theirs)
            summary["by_episode"] = {name: getattr(whole, name) for name in RESULTS}
        return summary

    def _summary(self, sides: slice) -> dict[str, Any]:
        """An episode's games share their luck, so their mean counts as one sample."""

        def per_episode(values: Tensor) -> dict[str, Any]:
            stats = statistics(values[:, sides].double().nanmean(1))
            return stats | {"interval": interval(stats)}

        counts = {name: (self.results == result)[:, sides] for name, result in RESULTS.items()}
        shares = {name: statistics(games.double().mean(1)) for name, games in counts.items()}
        return {
            "episodes": len(self.fitness),
            "games": self.fitness[:, sides].numel(),
            **{name: int(games.sum()) for name, games in counts.items()},
            "rates": {
                name: {"mean": stats["mean"], "interval": rate_interval(stats)}
                for name, stats in shares.items()
            },
            "lead": per_episode(self.lead),
            "fitness": per_episode(self.fitness),
            "opponent_fitness": per_episode(self.opponent_fitness),
            "metrics": {name: per_episode(values) for name, values in self.metrics.items()},
        }

    def __repr__(self) -> str:
        record = f"{self.wins:,} won, {self.draws:,} drawn, {self.losses:,} lost"
        return f"<Match of {self.subject.label} against {self.opponent.label}: {record}>"

    def _repr_html_(self) -> str:
        return inline.block(inline.scores(self.summary()))


def play_match(
    subject: Subject,
    opponent: Subject,
    trial: Trial,
    engines: Engines,
    keys: Tensor | None = None,
    side: str | int | None = None,
) -> Match:
    """On the episodes of `keys`, which are the trial's by default.

    Two subjects that are in different roles keep them. In the same role, they take each in turn.
    Without roles, the subject takes each agent in turn, or only `side`.
    """
    first = facing(subject, opponent, side).side
    world, played = match_world(subject), dict[Any, Scores]()

    def play(one: Subject, other: Subject, agent: int = 0) -> tuple[Scores, int]:
        lineup = Lineup(one.against(other, agent))
        assert lineup.seat is not None
        players = agent, *(id(player.genome) for player in lineup.players)
        if players not in played:  # of two roles, one game is also the other's return game
            played[players] = play_lineup(lineup, trial, engines, keys)
        return played[players], lineup.seat

    def own(scores: Scores, seat: int) -> Tensor:
        return scores.fitness[:, seat]

    def rest(scores: Scores, seat: int) -> Tensor:
        return torch.cat([scores.fitness[:, :seat], scores.fitness[:, seat + 1 :]], 1).mean(1)

    if subject.role and subject.role == opponent.role:
        require_meeting(opponent, subject)
        sides = tuple(roles_of(world))
        moved = opponent.in_world(subject.world)
        games = [play(subject.in_role(role), moved) for role in sides]
        theirs = [own(*play(moved.in_role(role), subject)) for role in sides]
    else:
        names = side_names(world)
        agents = range(len(names)) if side is None and not subject.role else [first]
        sides = tuple(subject.role or names[agent] for agent in agents)
        games = [play(subject, opponent, agent) for agent in agents]
        theirs = [rest(*game) for game in games]
    metrics = {
        name: torch.stack([scores.metrics[name] for scores, _ in games], 1)
        for name in games[0][0].metrics
    }
    ours = torch.stack([own(*game) for game in games], 1)
    return Match(subject, opponent, sides, ours, torch.stack(theirs, 1), metrics)
