"""Live steps a second on each engine."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from neuroevo.engines import Engine, Episodes
from scripts.benchmark.probes.timing import Read, median_rate, timed
from scripts.benchmark.probes.workloads import workload

Shapes = Sequence[tuple[int, int]]  # populations, each with its episodes

SECONDS = 0.6  # of repeats, for each figure
FEWEST_STEPS, OPENING_SECONDS = 4, 0.2
SAMPLE_BYTES = 2**28  # of genes in all episodes; on a CPU, more would only be more chunks


def both(device: str, shapes: Shapes, opening: int = FEWEST_STEPS, **settings: Any) -> Read:
    """The fused engine plays whole episodes, and the eager one at least `opening` steps."""
    load = workload(**settings)
    auto = load.engine("auto", device)
    fused = auto if auto.name == "fused" else load.engine("fused", device)
    eager = load.engine("batched", device)
    few = load.genomes(_team_size(fused), device), load.episodes(fused, 1)
    fused.play(*few)
    _opening(eager, *few, 2)

    def read_shape(population: int, count: int) -> dict[str, float]:
        genomes, episodes = load.genomes(population, device), load.episodes(fused, count)
        sample = max(_team_size(fused), SAMPLE_BYTES // max(1, count * genomes[0].nbytes))
        if device == "cuda":
            sample = population
            fused.play(genomes, episodes)  # wakes the GPU's clock, and grows torch's pool
            _opening(eager, genomes, episodes, 2)
        return {
            "population": population,
            "episodes": count,
            "fused": median_rate(lambda: int(fused.play(genomes, episodes).steps.sum()), SECONDS),
            "batched": _opening_rate(eager, genomes[:sample], episodes, opening),
        }

    return lambda: {
        "auto": auto.name,
        "genes": load.policy.genes,
        "shapes": [read_shape(*shape) for shape in shapes],
    }


def compiled(device: str, population: int, episodes: int, **settings: Any) -> Read:
    """The batched engine under torch.compile, which on a GPU adds CUDA graphs."""
    load = workload(**settings)
    engine = load.engine("batched", device, compile=True)
    arguments = engine, load.genomes(population, device), load.episodes(engine, episodes)
    for _ in range(3):  # a CUDA graph is recorded only after a few calls
        _opening(*arguments, FEWEST_STEPS)
    return lambda: {"rate": _opening_rate(*arguments)}


def _opening_rate(
    engine: Engine, genomes: Tensor, episodes: Episodes, fewest: int = FEWEST_STEPS
) -> float:
    """The batch is fullest in the first steps, so this flatters the engine."""
    took, live = timed(lambda: _opening(engine, genomes, episodes, fewest))
    if took > SECONDS:
        return live / took
    steps = round(fewest * max(1, OPENING_SECONDS / took))
    return median_rate(lambda: _opening(engine, genomes, episodes, steps), SECONDS)


def _opening(engine: Engine, genomes: Tensor, episodes: Episodes, steps: int) -> int:
    """The live steps among each episode's first `steps`."""
    game, size = engine.games[0], _team_size(engine)
    count = len(genomes) // size
    teams = genomes[: count * size].view(count, *game.team_shape)
    start = game.begin(teams, *episodes.starts[0])
    # With its clock set forward, an episode ends early, and the engine chunks as it always does.
    skipped = max(0, game.world.max_steps - steps)
    start = start._replace(steps=(start.steps[:1] + skipped).expand_as(start.steps))
    return size * int((engine.runners[0].finish(teams, start).steps - skipped).sum())


def _team_size(engine: Engine) -> int:
    *agents, _ = engine.games[0].team_shape
    return agents[0] if agents else 1
