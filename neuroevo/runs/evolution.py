"""One job's searches and judge, and its part in each stage of a generation. It touches no file."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.checks import require_sound
from neuroevo.engines import Engine
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.runs import shards
from neuroevo.runs.config import Config
from neuroevo.runs.evaluator import Evaluator, Opponents, Population
from neuroevo.runs.fixed_opponents import fixed_opponents
from neuroevo.runs.judge import Contender
from neuroevo.runs.lineage import Lineage
from neuroevo.runs.match_judge import MatchJudge, judge_for
from neuroevo.runs.matchmaking import HallOfFame, MatchEvaluator, evaluator_for
from neuroevo.runs.sides import Sides
from neuroevo.runs.summary import Summary
from neuroevo.search import Outcome
from neuroevo.search.breeding import BreedingSearcher, Order
from neuroevo.store.logs import Row

Scored = tuple[Tensor, Tensor]  # genomes and their fitness


class Evolution:
    """Call it on one torch thread: the search's sums then come out the same on any machine.

    It plays and breeds on as many threads as torch had when it was built. Its lists have an item
    for each role, or one in a world without roles.
    """

    def __init__(self, config: Config, engines: Engines, start: Tensor | None) -> None:
        world, policy, run = config.world, config.policy, config.run
        self.config, self.generation, self.steps, self.non_finite = config, 0, 0, 0
        self.findings = require_sound(policy, run, engines, drawn=run.gif)
        self.lineages = [
            Lineage(role, number, own.policy, own.search)
            for number, (role, own) in enumerate(config.by_role.items())
        ]
        self.engine = engines.get(world, policy, run, lambda engine: self._start(engine, start))
        # Validation and the closing test stay off a GPU that training had to leave.
        device = "cpu" if self.engine.device.type == "cpu" else run.device
        self.hardware = Hardware(device, run.engine, run.compile)
        judging = engines.get(world.for_evaluation(), policy, self.hardware)
        threads, sign, play = torch.get_num_threads(), config.sign, shards.player(config)
        met, judged = (
            fixed_opponents(config, engine, self.hardware, engines)
            for engine in (self.engine, judging)
        )
        self.engines = [
            self.engine,
            judging,
            *(met.engines + judged.engines if met and judged else ()),
        ]
        self.evaluator = evaluator_for(world, met)(self.engine, run.episodes, threads, sign, play)
        self.hall = HallOfFame() if isinstance(self.evaluator, MatchEvaluator) else None
        validating = Evaluator(judging, run.validation.episodes, threads, sign)
        self.judge = judge_for(judging.world, judged)(
            run.validation, validating, run.seed, singly=run.compile
        )
        self._init = [] if start is None else [Contender(start, 0)]
        if run.compile:  # torch.compile works on first meeting a shape, and before the clock runs
            firsts = [
                one.policy.first_genome().repeat(one.search.population, 1) for one in self.lineages
            ]
            self.evaluator.score(self._populations(firsts), 1)
            self.judge.validate([Contender(policy.first_genome(), 0)])

    @property
    def champion(self) -> Contender:
        assert self.judge.champion
        return self.judge.champion

    @property
    def restart_reason(self) -> str | None:
        return next(filter(None, (one.searcher.restart_reason for one in self.lineages)), None)

    def plan(self) -> Order | list[Tensor]:
        """The first half of `ask`. A sweep breeds its jobs' orders together."""
        if self.restart_reason:
            self._start(self.engine, self.champion.genome, again=True)
        self.generation += 1
        first, *others = self.lineages
        if isinstance(first.searcher, BreedingSearcher) and not others:
            plan = first.searcher.plan(self._seed(first))
            return plan if isinstance(plan, Order) else [first.searcher.adopt(plan)]
        return [one.searcher.ask(self._seed(one)) for one in self.lineages]

    def ask(self, genomes: Tensor | list[Tensor]) -> list[Population]:
        """Takes what `plan` gave, or what its order has bred."""
        if isinstance(genomes, Tensor):
            searcher = self.lineages[0].searcher
            assert isinstance(searcher, BreedingSearcher)
            genomes = [searcher.adopt(genomes)]
        for one, own in zip(self.lineages, genomes, strict=True):
            one.population = own
        self._asked = self._populations(genomes)
        return self._asked

    def tell(self, outcomes: Sequence[Outcome]) -> list[Scored]:
        """Gives the genomes that each search now holds, and their fitness."""
        self._steps_before = self.steps
        for one, outcome in zip(self.lineages, outcomes, strict=True):
            one.outcome = outcome
            self.steps += int(outcome.steps.sum())
            one.searcher.tell(outcome)
            # A score against earlier opponents cannot be set beside the new ones.
            if self.hall and (resting := one.resting()):
                genomes, rows = resting
                again = self._score(self._asked[one.number]._replace(genomes=genomes))
                self.steps += int(again.steps.sum())
                one.searcher.rescore(_rows(Outcome.joined([outcome, again]), rows))
        return [one.searcher.scored() for one in self.lineages]

    def nominate(self, summaries: Sequence[Summary]) -> list[Contender] | None:
        """The finalists, if a round of validation is due."""
        self.non_finite += sum(summary.non_finite for summary in summaries)
        leaders = [summary.leader for summary in summaries]
        steps = (self.steps - self._steps_before) / (1 if self.hall else self.engine.team)
        self.judge.enter(Contender(torch.cat(leaders), self.generation, summaries[0].best), steps)
        if self.hall:
            best = [[*one.favourites(), leaders[one.number]][0] for one in self.lineages]
            self.hall.add(torch.cat(best), self.generation)
        return self.finalists() if self.judge.is_due(self.generation) else None

    def finalists(self) -> list[Contender]:
        return [] if self.judge.is_settled else self.judge.finalists(self.favourites())

    def favourites(self) -> list[Contender]:
        """A role with fewer than another makes up the line-ups with its best genome."""
        contenders = []
        for row in zip_longest(*(one.favourites() for one in self.lineages)):
            pairs = zip(self.lineages, row, strict=True)
            lineup = [_best(*one.searcher.scored()) if own is None else own for one, own in pairs]
            contenders.append(Contender(torch.cat(lineup), self.generation))
        return self._init * (self.generation == 1) + contenders

    def row(self, summaries: Sequence[Summary], seconds: float) -> Row:
        """The plain columns are the first role's."""
        row: Row = {"generation": self.generation}
        for one, summary in zip(self.lineages, summaries, strict=True):
            scores, figures = self._scores(one, summary), one.figures(summary)
            if not one.number:
                row |= scores | {"steps": self.steps, "seconds": seconds} | figures
            if one.role:
                row |= {f"{one.role}/{name}": value for name, value in (scores | figures).items()}
        return row

    def notices(self) -> list[str]:
        """What the searches have to tell the user, once."""
        return [
            f"{one.role}: {notice}" if one.role else notice
            for one in self.lineages
            for notice in one.searcher.notices()
        ]

    def pictures(self, champion: Contender, searches: bool = True) -> dict[str, Scene]:
        scenes: dict[str, Scene] = {}
        for one, genome in zip(
            self.lineages, Sides(self.engine).split(champion.genome), strict=True
        ):
            own = (one.searcher.pictures() if searches else {}) | one.policy.pictures(genome)
            scenes |= {f"{one.role}/{tag}" if one.role else tag: own[tag] for tag in own}
        return scenes

    def verdict(self, champion: Contender) -> Row:
        """The columns that a closing round may yet change."""
        row: Row = {}
        for one in self.lineages:
            own = champion.figures(self.config.sign, one.number)
            row |= {} if one.number else own
            row |= {f"{one.role}/{name}": value for name, value in own.items() if one.role}
        return row

    def rescore_search(self) -> None:
        """On the last generation's episodes, so that its scores repeat if nothing has changed.

        They play a population at a time, which fills teams and fits memory.
        """
        held = self._populations([one.searcher.scored()[0] for one in self.lineages])
        for one, own in zip(self.lineages, held, strict=True):
            if count := len(own.genomes):
                size = one.search.population
                rows = (torch.arange(math.ceil(count / size) * size) % count).split(size)
                parts = [self._score(own._replace(genomes=own.genomes[some])) for some in rows]
                one.searcher.rescore(Outcome.joined(parts, count))

    def state_dict(self) -> dict[str, Any]:
        searches = {one.role: one.searcher.state_dict() for one in self.lineages}
        restarts = {one.role: one.searcher.restart_reason for one in self.lineages}
        return {
            "generation": self.generation,
            "steps": self.steps,
            "non_finite": self.non_finite,
            "genes": [one.policy.genes for one in self.lineages],
            "restarts": restarts.get(None, restarts),
            "search": searches.get(None, searches),
            "selection": self.judge.state_dict(),
            **({"hall": self.hall.members} if self.hall else {}),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generation, self.steps = state["generation"], state["steps"]
        self.non_finite = state["non_finite"]
        for one in self.lineages:
            search, reason = state["search"], state.get("restarts")
            if one.role:
                search, reason = search[one.role], state["restarts"][one.role]
            one.searcher.load_state_dict(search)
            one.searcher.restart_reason = one.searcher.restart_reason or reason

        def fit(lineup: Tensor) -> Tensor:
            """A resume may have raised a cap on a policy's size."""
            parts = zip(self.lineages, lineup.split(state.get("genes", len(lineup))), strict=True)
            return torch.cat([one.policy.lengthened(genome) for one, genome in parts])

        self.judge.load_state_dict(state["selection"], fit)
        if self.hall:
            self.hall.members = [(fit(lineup), born) for lineup, born in state.get("hall", ())]

    def _start(self, engine: Engine, start: Tensor | None, again: bool = False) -> None:
        genomes = [None] * len(self.lineages) if start is None else Sides(engine).split(start)
        for one, genome in zip(self.lineages, genomes, strict=True):
            if not again or one.searcher.restart_reason:
                one.start(engine, genome, self._seed(one))

    def _seed(self, lineage: Lineage) -> int:
        return lineage.seed(self.config.run.seed, self.generation)

    def _populations(self, genomes: list[Tensor]) -> list[Population]:
        seed = self.config.run.seed
        if not self.hall:
            return [Population(own, seed) for own in genomes]
        past = [lineup for lineup, _ in self.hall.members]
        standings = self.judge.champion.standings if self.judge.champion else ()
        # Partners have nothing to gain by suiting their unskilled forebears.
        partners = [role for role, standing in enumerate(standings) if standing.against is None]
        assert isinstance(self.judge, MatchJudge)
        populations = []
        for role, own in enumerate(genomes):
            opponents = Opponents(
                genomes, [] if role in partners else past, self.judge.allies(role)
            )
            populations.append(Population(own, seed, role, opponents))
        return populations

    def _score(self, population: Population) -> Outcome:
        return self.evaluator.score([population], max(1, self.generation))[0]

    def _scores(self, lineage: Lineage, summary: Summary) -> Row:
        sign = self.config.sign
        return {
            "fitness_best": sign * summary.best,
            "fitness_mean": sign * summary.mean,
            "fitness_std": summary.std,
            **self.champion.figures(sign, lineage.number),
        }


def _best(genomes: Tensor, fitness: Tensor) -> Tensor:
    return genomes[int(fitness.argmax())].cpu()


def _rows(outcome: Outcome, rows: Tensor) -> Outcome:
    metrics = {name: values[rows] for name, values in outcome.episode_metrics.items()}
    return Outcome(outcome.fitness[rows], metrics, outcome.steps[rows])
