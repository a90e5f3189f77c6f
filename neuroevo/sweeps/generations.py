"""A run's generations against each other, which shows progress, cycles and forgetting."""

from typing import NamedTuple

import numpy as np
import torch

from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.runs.league import Referee, mean_of
from neuroevo.runs.sides import Sides
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import kept_generations
from neuroevo.subjects import build_subject, read_subject
from neuroevo.subjects.evaluation import Trial
from neuroevo.subjects.lineup import Lineup
from neuroevo.subjects.standings import require_role

GENERATIONS = 7


class Crosstable(NamedTuple):
    """The mean fitness of each row against each column."""

    role: str | None  # of the rows; the columns play the others
    names: list[str]
    fitness: np.ndarray
    episodes: int


def generation_tables(
    run: RunFolder, catalog: Catalog, hardware: Hardware, role: str | None
) -> list[Crosstable]:
    """For this role or each, on test episodes. Early generations differ more, so lie closer."""
    kept = kept_generations(run.champions)
    places = (np.linspace(0, 1, GENERATIONS) ** 2 * (len(kept) - 1)).round().astype(int)
    generations = [kept[place] for place in np.unique(places)] if kept else []
    lineups = []
    for generation in (*generations, None):
        subject = build_subject(read_subject(str(run.path), catalog, generation), {}, catalog)
        lineups.append(Lineup(subject))
    last, trial = lineups[-1], Trial(hardware.device, hardware.engine)
    require_role(run, role, last.subject.by_role())
    engine, count = last.engine(trial, Engines()), len(lineups)
    referee = Referee(Sides(engine), engine.reset(trial.keys), torch.get_num_threads())
    pairs = torch.cartesian_prod(torch.arange(count), torch.arange(count))
    fitness = referee.play(torch.stack([one.teams() for one in lineups]), pairs).fitness
    names = [*(f"{generation:,}" for generation in generations), "champion"]
    return [
        Crosstable(player.role, names, means.reshape(count, count), trial.episodes)
        for player, means in zip(last.players, mean_of(fitness.flatten(2)), strict=True)
        if role in (None, player.role)
    ]
