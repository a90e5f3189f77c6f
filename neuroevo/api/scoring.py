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
from neuroevo.runs.jobs import starting_genome
from neuroevo.runs.matchmaking import HallOfFame, MatchEvaluator, evaluator_for
from neuroevo.search import Outcome
from neuroevo.search.own import as_genomes
from neuroevo.subjects import Subject

if TYPE_CHECKING:
    from neuroevo.search.objectives import WorldProblem


class Scorer:
    """Plays `[P, G]` genomes, as a tensor or an array, and gives their `Outcome`.

    Each call plays new training episodes, the same for all genomes, unless it repeats an earlier
    call's `generation`. `genes` is G, and `origin` the genome to start around. Where genomes
    play each other, opponents come from those given and from the best of earlier calls.
    """

    def __init__(self, config: Config, origin: Tensor) -> None:
        self._config, engines = config, Engines()
        require_sound(config.policy, config.run, engines, drawn=False)
        self._engine = engines.get(config.world, config.policy, config.run)
        self._calls, self._hall = 0, HallOfFame()
        self.genes, self.origin = config.policy.genes, origin.to(self._engine.device)

    def __call__(self, genomes: Any, generation: int | None = None) -> Outcome:
        given, run = as_genomes(genomes, self.origin, "The scorer's caller"), self._config.run
        if generation is None:
            generation = self._calls = self._calls + 1
        count, threads = len(given), torch.get_num_threads()
        evaluator = evaluator_for(self._config.world)(self._engine, run.episodes, threads)
        if isinstance(evaluator, MatchEvaluator):
            past = [genome for genome, born in self._hall.members if born < generation]
            population = Population(given, run.seed, 0, Opponents([given], past))
            [outcome] = evaluator.score([population], generation)
            if not self._hall.members or generation > self._hall.members[-1][1]:
                self._hall.add(given[int(outcome.fitness.argmax())].clone(), generation)
            return outcome
        if spare := -count % self._engine.team:  # the last team is filled up with repeats
            given = given[torch.arange(count + spare) % count]
        [outcome] = evaluator.score([Population(given, run.seed)], generation)
        return Outcome.joined([outcome], count) if spare else outcome

    def subject(self, genome: Any) -> Subject:
        """One `[G]` genome, to give to `evaluate`, `replay`, `watch` or `export`."""
        values = genome if isinstance(genome, Tensor) else getattr(genome, "values", genome)
        [own] = as_genomes([values], self.origin, "subject's caller").cpu()
        names = {part: self._config.names[part] for part in ("env", "policy")}
        return Subject("genome", names, self._config.policy, own)

    def __repr__(self) -> str:
        return f"Scorer(env={self._config.names['env']}, genes={self.genes})"


def scorer(*overrides: str, config_dir: ConfigDirs = (), **settings: Any) -> Scorer:
    """A `Scorer`. It takes `env`, `policy`, `episodes`, `seed`, `init` and the hardware."""
    catalog, words = open_catalog(config_dir), grammar.parse(overrides) | dotted(settings)
    for key in words:
        if key.partition(".")[0] in ("search", "stop", "validation", "gif", "out"):
            raise UserError(f"{key} is a setting of train. A scorer runs no search.")
    config = compose(user_layer(words, catalog), catalog)
    start = starting_genome(config, catalog)
    return Scorer(config, config.policy.first_genome().float() if start is None else start)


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
