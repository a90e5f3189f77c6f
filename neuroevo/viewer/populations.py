"""The generations of a run that can be shown whole."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from neuroevo.engines import Engine
from neuroevo.engines.external import ExternalWorld
from neuroevo.errors import UserError
from neuroevo.rendering.flat import flat_scene
from neuroevo.rendering.generation import Generation
from neuroevo.rendering.population import Overlaid, PopulationPicture, Tiled, tile_count
from neuroevo.rendering.replay import Recording
from neuroevo.rendering.stage import Stage, find_stage
from neuroevo.store.folder import RunFolder
from neuroevo.store.populations import (
    MAX_GENOMES,
    Sample,
    even_rows,
    read_sample,
    sample_of,
    sampled_generations,
)
from neuroevo.subjects.lineup import Lineup

Layout = Literal["auto", "overlay", "tiles"]

KEPT_SAMPLES = 4
COMPARED = 8, 4  # genomes of the last and of the first generation, whose scenes reveal the stage
EXTERNAL_TILES = 4  # as many episodes as an outside environment's runner keeps


class Shown(NamedTuple):
    picture: PopulationPicture
    rows: list[int]  # each member's, in the generation's sample


class Populations:
    """`fit` makes a stored genome one of the policy on show."""

    def __init__(
        self, folder: RunFolder, role: str | None, fit: Callable[[Tensor], Tensor]
    ) -> None:
        self._folder, self._role, self._fit = folder, role, fit
        self._file = folder.population_of(role)
        self._samples: dict[int, Sample] = {}
        self._stage: tuple[Any, Stage] | None = None  # with the episode that it is of
        self._tiles: bool | None = None  # chosen once, so that it holds from episode to episode

    def generations(self, only: int | None = None) -> list[int]:
        """All that can be shown, or the one that stands for `only`."""
        if only is not None:
            return [self.sample(only).generation]
        return sampled_generations(self._file) or [self._checkpointed().generation]

    def require(self, generation: int | None) -> None:
        last = self.generations()[-1]
        if generation is not None and not 1 <= generation <= last:
            raise UserError(
                f"--generation must be from 1 to {last}, the last that {self._folder.path} has "
                f"saved, not {generation}."
            )

    def caveat(self) -> str | None:
        if sampled_generations(self._file):
            return None
        return (
            "This run has kept no samples of its generations, so only its last one can be shown. "
            "A run that is trained or resumed now keeps them."
        )

    def sample(self, generation: int | None) -> Sample:
        """By default the newest. A run replaces that one, so the last few are kept here."""
        if generation in self._samples:
            return self._samples[generation]
        wanted = 2**32 if generation is None else generation
        sample = read_sample(self._file, wanted) or self._checkpointed()
        sample = sample._replace(genomes=torch.stack(list(map(self._fit, sample.genomes))))
        self._samples = dict([*self._samples.items(), (sample.generation, sample)][-KEPT_SAMPLES:])
        return sample

    def show(
        self, generation: int | None, layout: Layout, engine: Engine, lineup: Lineup, keys: Tensor
    ) -> Shown:
        """Each genome takes the seat of the lineup's subject."""

        def play(genomes: Tensor) -> Generation:
            return Generation(engine, lineup.teams(genomes), keys, lineup.seat)

        sample = self.sample(generation)
        if isinstance(engine.world, ExternalWorld):
            count = EXTERNAL_TILES
        else:
            stage = self._find_stage(play, (engine, len(keys)))
            if layout == "overlay" or (layout == "auto" and not self._tiles):
                picture = Overlaid(play(sample.genomes), stage)
                return Shown(picture, list(range(len(sample.genomes))))
            start = Recording(engine, lineup.teams(sample.genomes[0]), keys)
            count = tile_count(flat_scene(start.game.world.scene(start[0])))
        rows = even_rows(len(sample.genomes), count)
        return Shown(Tiled(play(sample.genomes[rows])), rows.tolist())

    def _find_stage(self, play: Callable[[Tensor], Generation], episode: Any) -> Stage:
        if not (self._stage and self._stage[0] == episode):
            last, first = self.sample(None).genomes, self.sample(1).genomes
            genomes = torch.cat([last[even_rows(len(last), COMPARED[0])], first[: COMPARED[1]]])
            self._stage = episode, find_stage(play(genomes))
        stage = self._stage[1]
        if self._tiles is None:
            self._tiles = not stage.shared
        return replace(stage, shared=not self._tiles)

    def _checkpointed(self) -> Sample:
        checkpoint = self._folder.read_checkpoint() if self._folder.checkpoint.exists() else None
        search = checkpoint["search"] if checkpoint else {}
        search = search.get(self._role, {}) if self._role else search
        if not (checkpoint and {"genomes", "fitness"} <= set(search)):
            raise UserError(
                f"{self._folder.path} holds no population, in {self._file.name} or checkpoint.pt. "
                "Leave out --population to see its champion."
            )
        return sample_of(
            checkpoint["generation"], search["genomes"], search["fitness"], MAX_GENOMES
        )
