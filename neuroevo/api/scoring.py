"""Our engines, for other people's algorithms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from neuroevo.checks import require_sound
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, dotted, open_catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, compose
from neuroevo.runs.evaluator import Opponents, Population
from neuroevo.runs.fixed_opponents import fixed_opponents
from neuroevo.runs.jobs import starting_genome
from neuroevo.runs.matchmaking import HallOfFame, MatchEvaluator, evaluator_for
from neuroevo.runs.sides import Sides
from neuroevo.search import Outcome
from neuroevo.search.own import as_genomes
from neuroevo.store.nesting import without_role
from neuroevo.subjects import Subject

if TYPE_CHECKING:
    from neuroevo.search.objectives import WorldProblem

OF_TRAINING = ("search", "sized_for", "gpu_sizes", "stop", "validation", "gif", "out")


class Scorer:
    """Plays `[P, G]` genomes, as a tensor or an array, and gives their `Outcome`.

    Each call plays new training episodes, the same for all genomes, unless it repeats an earlier
    call's `generation`. `genes` is G, and `origin` the genome to start around. Where genomes
    play each other, opponents come from those given and from the best of earlier calls.
    """

    def __init__(self, config: Config, start: Tensor, role: str | None = None) -> None:
        self._config, engines = config, Engines()
        require_sound(config.policy, config.run, engines, drawn=False)
        self._engine = engines.get(config.world, config.policy, config.run)
        self._fixed = fixed_opponents(config, self._engine, config.run, engines)
        self._calls, self._hall = 0, HallOfFame()
        self._role, self._place = role, list(config.by_role).index(role)
        self._players = Sides(self._engine).split(start.to(self._engine.device))
        self.origin = self._players[self._place]
        self.genes = len(self.origin)

    def __call__(self, genomes: Any, generation: int | None = None) -> Outcome:
        given, run = as_genomes(genomes, self.origin, "The scorer's caller"), self._config.run
        if generation is None:
            generation = self._calls = self._calls + 1
        count, threads = len(given), torch.get_num_threads()
        evaluator = evaluator_for(self._config.world, self._fixed)(
            self._engine, run.episodes, threads
        )
        if isinstance(evaluator, MatchEvaluator):
            past = [genome for genome, born in self._hall.members if born < generation]
            present = self._among([one[None] for one in self._players], given)
            population = Population(given, run.seed, self._place, Opponents(present, past))
            [outcome] = evaluator.score([population], generation)
            if not self._hall.members or generation > self._hall.members[-1][1]:
                best = given[int(outcome.fitness.argmax())]
                self._hall.add(torch.cat(self._among(self._players, best)), generation)
            return outcome
        if spare := -count % self._engine.team:  # the last team is filled up with repeats
            given = given[torch.arange(count + spare) % count]
        [outcome] = evaluator.score([Population(given, run.seed)], generation)
        return Outcome.joined([outcome], count) if spare else outcome

    def subject(self, genome: Any) -> Subject:
        """One `[G]` genome, to give to `evaluate`, `replay`, `watch` or `export`."""
        values = genome if isinstance(genome, Tensor) else getattr(genome, "values", genome)
        [own] = as_genomes([values], self.origin, "subject's caller")
        lineup = torch.cat(self._among(self._players, own)).cpu()
        return self._config.subject("genome", lineup).in_role(self._role)

    def _among(self, players: list[Tensor], own: Tensor) -> list[Tensor]:
        return [*players[: self._place], own, *players[self._place + 1 :]]

    def __repr__(self) -> str:
        return f"Scorer(env={self._config.names['env']}, genes={self.genes})"


def scorer(
    *overrides: str, role: str | None = None, config_dir: ConfigDirs = (), **settings: Any
) -> Scorer:
    """A `Scorer`. It takes `env`, `policy`, `episodes`, `seed`, `init` and the hardware.

    In a world with roles it scores one `role`, and those of `init` play the others. Where
    genomes play each other, it takes `opponents` and `opponent_share` too.
    """
    catalog, words = open_catalog(config_dir), grammar.parse(overrides) | dotted(settings)
    for key in words:
        if without_role(key).partition(".")[0] in OF_TRAINING:
            raise UserError(f"{key} is a setting of train. A scorer runs no search.")
    config = compose(user_layer(words, catalog), catalog)
    start = starting_genome(config, catalog)
    if role not in config.by_role:
        roles = " or ".join(f'role="{name}"' for name in config.roles)
        raise UserError(
            f"Say whom it scores, with {roles}." if roles else "This world has no roles."
        )
    return Scorer(config, config.policy.first_genome().float() if start is None else start, role)


def problem(
    *overrides: str, objectives: Sequence[str] | str = "fitness", **settings: Any
) -> "WorldProblem":
    """An `evotorch.Problem` with a `scorer`, whose arguments it takes.

    An objective is `fitness`, `steps` or a metric, to maximise; or `-NAME`, to minimise.
    """
    from neuroevo.search.objectives import WorldProblem  # EvoTorch is slow to import

    own = scorer(*overrides, **settings)
    names = [objectives] if isinstance(objectives, str) else list(objectives)
    return WorldProblem(own, names, own._config.run.episodes, own._config.run.seed)
