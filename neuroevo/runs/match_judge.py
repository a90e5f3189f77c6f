"""Chooses the champion by matches among the finalists, the holder and earlier entrants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch import World
from envs_torch.roles import has_sides
from neuroevo.engines import Scores, Stream, episode_keys
from neuroevo.engines.hardware import torch_threads
from neuroevo.intervals import statistics
from neuroevo.runs.config import Validation
from neuroevo.runs.evaluator import Evaluator
from neuroevo.runs.fixed_opponents import FixedOpponents
from neuroevo.runs.judge import (
    DOES_NOT_REPEAT,
    Contender,
    Judge,
    Round,
    Standing,
    distinct,
    restored,
)
from neuroevo.runs.league import Referee, Table, blended, mean_of, strengths
from neuroevo.runs.sides import Sides

ENTRANTS = 8  # that stay in the table between rounds


class League(NamedTuple):
    entrants: list[Contender]  # the oldest first, which is generation 1's best
    table: Table
    holders: list[int]  # the place of each role's champion
    teams: Sequence[int] = ()  # each role's, where some are allies against others


class MatchJudge(Judge):
    """Its contenders are line-ups. The champion is each role's strongest in the table.

    Against copies of itself, any genome of a zero-sum game would score 0.
    """

    def __init__(
        self,
        settings: Validation,
        evaluator: Evaluator,
        seed: int,
        singly: bool = False,
        fixed: FixedOpponents | None = None,
    ) -> None:
        self._fixed = fixed
        self._sides = sides = Sides(evaluator.engine)
        episodes = math.ceil(settings.episodes / (2 * sides.count))
        episodes = max(episodes, min(settings.episodes, len(sides.engine.world.variants)))
        super().__init__(settings, replace(evaluator, episodes=episodes), seed, singly)
        self._referee = Referee(sides, self._episodes, evaluator.threads, singly)
        self._league = League([], Table.empty(), [])
        self._probe: list[float] | None = None  # what the champion scored by itself

    @staticmethod
    def play(rounds: Sequence[tuple[Any, list[Contender]]]) -> list[Round]:
        """Each round is a launch of its own, since it has thousands of games."""
        return [judge._round(judge._league, finalists) for judge, finalists in rounds]

    def allies(self, role: int) -> list[int]:
        """The other roles of its team, where some are allies against others."""
        teams = self._league.teams
        return [other for other, team in enumerate(teams) if team == teams[role] and other != role]

    def enter(self, contender: Contender, training_steps: float = 0) -> None:
        """Training scores of two generations say nothing, since their opponents differ."""
        super().enter(contender._replace(fitness=-math.inf), training_steps)

    def finalists(self, favourites: list[Contender]) -> list[Contender]:
        known = self._league.entrants or self._recent[-1:]
        limit = len(known) + self._settings.finalists
        return distinct([*known, *favourites, *self._recent], limit)[len(self._league.entrants) :]

    def winner(self, played: Round) -> Contender:
        return played.validated[0]

    def decide(self, played: Round) -> None:
        earlier = len(self._league.entrants)
        if (champion := self.winner(played)) is not self.champion:
            self.champion, self._probe = champion, None
        self._league = _thinned(played.league, earlier)
        self._recent, self._record, self._debt = [], None, played.steps

    def ranked(self, contenders: list[Contender], role: int = 0) -> list[Contender]:
        """By this role's strength against the table."""
        entrants, table, _, teams = self._league
        lineups = torch.stack([one.genome for one in (*entrants, *contenders)])
        rows = torch.arange(len(entrants), len(lineups))[:, None]
        columns = torch.cat([torch.arange(len(entrants)).expand(len(rows), -1), rows], 1)
        pairs = torch.stack([rows.expand_as(columns), columns], 2).flatten(0, 1)
        fitness = self._referee.play(lineups, pairs, teams).fitness[role]
        means = mean_of(fitness.flatten(1)).reshape(len(rows), -1)
        partners = table.are_partners()
        own = strengths(means[:, :-1], means[:, -1], table.sound(role), partners)
        scores = means[:, -1 if partners else 0]
        if self._fixed:
            fixed = self._validated(lineups[len(entrants) :])[0][role].numpy()
            own, scores = blended(own, fixed, self._fixed.share), scores if partners else fixed
        return [
            contenders[place]._replace(fitness=float(scores[place]))
            for place in np.argsort(-own, kind="stable")
        ]

    def test(self, champion: Contender) -> list[dict[str, Any]]:
        """Each role's scores on the test episodes, against whom it was validated against."""
        engine, count = self._sides.engine, self._settings.episodes
        keys = episode_keys(0, Stream.TEST, count)
        if champion.standings[0].fixed:
            return [
                _test(scores.fitness[0], {name: own[0] for name, own in scores.metrics.items()})
                for scores in self._against_fixed(champion.genome[None], keys)
            ]
        episodes = engine.reset(keys)
        lineups = torch.stack([champion.genome, self._league.entrants[0].genome])
        rivals = [int(standing.against is not None) for standing in champion.standings]
        met = sorted(set(rivals))
        pairs = torch.tensor([[0, other] for other in met])
        results = replace(self._referee, episodes=episodes).play(lineups, pairs, self._league.teams)
        return [
            _test(
                results.fitness[role, pair].mean(0),
                {name: values[role, pair].nanmean(0) for name, values in results.metrics.items()},
            )
            for role, pair in enumerate(map(met.index, rivals))
        ]

    def staleness(self) -> str | None:
        if not self._league.holders:
            return "the champion was chosen without matches"
        stored, self._probe = self._probe or [], None
        repeats = np.allclose(self._probed(), stored, rtol=1e-6, atol=0, equal_nan=True)
        return None if repeats else DOES_NOT_REPEAT

    def rescore(self, favourites: list[Contender]) -> None:
        """The whole table plays again."""
        entrants = [*self._league.entrants, *self.finalists(favourites)]
        self.champion = None
        self.decide(self._round(League([], Table.empty(), []), entrants))

    def state_dict(self) -> dict[str, Any]:
        entrants, table, holders, teams = self._league
        return super().state_dict() | {
            "entrants": [one.stored for one in entrants],
            "table": tuple(table),
            "holders": holders,
            "teams": list(teams),
            "standings": [tuple(one) for one in self.champion.standings] if self.champion else [],
            "probe": self._probed() if self.champion else None,
        }

    def load_state_dict(self, state: dict[str, Any], fit: Callable[[Tensor], Tensor]) -> None:
        super().load_state_dict(state, fit)
        assert self.champion
        if "table" not in state:  # it was validated among copies of itself
            self._league = League([self.champion], Table.empty(), [])
            return
        entrants = restored(state["entrants"], fit)
        self._league = League(
            entrants, Table(*state["table"]), state["holders"], state.get("teams", ())
        )
        standings = tuple(Standing(*one) for one in state["standings"])
        self.champion, self._probe = self.champion._replace(standings=standings), state["probe"]

    def _round(self, league: League, finalists: list[Contender]) -> Round:
        if not finalists:
            assert self.champion
            return Round([self.champion], 0, league)
        entrants = [*league.entrants, *finalists]
        lineups = torch.stack([one.genome for one in entrants])
        teams, probing_steps = self._referee.teams(lineups)
        earlier = league.table if teams == list(league.teams) else Table.empty()
        table, steps = earlier.extended(lineups, self._referee, teams)
        if self._fixed:
            known = [] if earlier.fixed is None else [earlier.fixed]
            new, fixed_steps = self._validated(lineups[earlier.ratings.shape[1] :])
            table = table._replace(fixed=torch.cat([*known, new], 1), share=self._fixed.share)
            steps += fixed_steps
        sound = np.all([table.sound(role) for role in range(self._sides.roles)], 0)
        if sound.any() and not sound[0]:  # nobody can be scored against generation 1's best
            return self._round(League([], Table.empty(), []), [*compress(entrants, sound)])
        holders, standings, genes = [], [], []
        partners, by_role = table.are_partners(), _team_strengths(table, teams)
        for role, own in enumerate(self._sides.split(lineups)):
            # Roles that choose together break a tie alike.
            first = 0 if partners else teams[role] if teams else role
            holder_first = [*league.holders[first : first + 1], *range(len(own))]
            place = max(holder_first, key=by_role[role].__getitem__)
            fitness = float(mean_of(table.fitness[role, place, place if partners else 0]))
            if fixed := table.fixed is not None and not partners:
                fitness = float(table.fixed[role, place])
            standing = Standing(
                entrants[place].generation,
                fitness if math.isfinite(fitness) else -math.inf,
                round(float(table.ratings[role, place]), 1),
                None if partners else entrants[0].generation,
                fixed,
            )
            holders.append(place)
            standings.append(standing)
            genes.append(own[place])
        champion = Contender(torch.cat(genes), *standings[0][:2], tuple(standings))
        if self.champion and (holders, champion.standings) == (
            league.holders,
            self.champion.standings,
        ):
            champion = self.champion
        return Round([champion], steps + probing_steps, League(entrants, table, holders, teams))

    def _validated(self, lineups: Tensor) -> tuple[Tensor, int]:
        """The `[roles, N]` mean fitness against the fixed opponents, and the steps."""
        keys = episode_keys(self._seed, Stream.VALIDATION, self.evaluator.episodes)
        played = self._against_fixed(lineups, keys)
        means = mean_of(torch.stack([scores.fitness for scores in played]))
        return torch.from_numpy(means), sum(int(scores.steps.sum()) for scores in played)

    def _against_fixed(self, lineups: Tensor, keys: Tensor) -> list[Scores]:
        assert self._fixed
        with torch_threads(self.evaluator.threads):
            return [
                self._fixed.judge(genomes, role, keys, self.singly)
                for role, genomes in enumerate(self._sides.split(lineups))
            ]

    def _probed(self) -> list[float]:
        """Played by itself, since on the batched engine a genome's company can change a bit."""
        if self._probe is None:
            assert self.champion
            lineups = torch.stack([self.champion.genome, self._league.entrants[0].genome])
            fitness = self._referee.play(lineups, torch.tensor([[0, 1]])).fitness
            self._probe = mean_of(fitness.flatten(1)).tolist()
        return self._probe


def judge_for(world: World, fixed: FixedOpponents | None = None) -> Callable[..., Judge]:
    return partial(MatchJudge, fixed=fixed) if has_sides(world) else Judge


def _test(fitness: Tensor, metrics: dict[str, Tensor]) -> dict[str, Any]:
    summaries = {name: statistics(values) for name, values in metrics.items()}
    return {"episodes": len(fitness), "fitness": statistics(fitness), "metrics": summaries}


def _team_strengths(table: Table, teams: Sequence[int]) -> list[np.ndarray]:
    """Each role's. Partners and allies add theirs, since only one generation's suit each other."""
    own = np.stack([table.strengths(role) for role in range(len(table.fitness))])
    numbers = np.zeros(len(own)) if table.are_partners() else np.array(teams or range(len(own)))
    return [own[numbers == number].sum(0) for number in numbers]


def _thinned(league: League, earlier: int) -> League:
    """Keeps the champions, the best of the round's finalists, and the most unlike of the rest.

    So every part of a cycle stays in the table, however long ago it was played.
    """
    entrants, table, holders, teams = league
    kept = {0, *holders}
    if finalists := range(max(1, earlier), len(entrants)):
        kept |= {max(finalists, key=own.__getitem__) for own in _team_strengths(table, teams)}
    places, distances = sorted(kept.union(range(len(entrants))[:earlier])), table.distances()
    while len(places) > max(ENTRANTS, len(kept)):
        spare = (place for place in places if place not in kept)
        places.remove(min(spare, key=lambda place: distances[place, places].min()))
    holders = [places.index(place) for place in holders]
    return League([entrants[place] for place in places], table.only(places), holders, teams)
