"""The worlds, networks and genomes that the engines are timed on."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

import neuroevo
from envs_torch.sheepdog.fields import FIELDS
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines import Engine, EngineName, Episodes, Stream, episode_keys
from neuroevo.policies import Policy
from neuroevo.runs.config import Config, compose

MANUAL = Path(__file__).parents[3] / "docs" / "your-own-world.md"
LATE = 1000  # a generation by which a world that grows has grown


class Workload(NamedTuple):
    policy: Policy
    centre: Tensor
    spread: float
    generation: int

    def engine(self, name: EngineName, device: str, compile: bool = False) -> Engine:
        return Engine(self.policy.world, self.policy, name, device, compile)

    def genomes(self, population: int, device: str) -> Tensor:
        generator = torch.Generator(device).manual_seed(0)
        noise = torch.randn(population, len(self.centre), generator=generator, device=device)
        return noise.mul_(self.spread).add_(self.centre.to(device))

    def episodes(self, engine: Engine, count: int) -> Episodes:
        return engine.reset(episode_keys(0, Stream.TEST, count), self.generation)


def config_of(words: Sequence[str]) -> Config:
    catalog = Catalog()
    return compose(user_layer(overrides.parse(words), catalog), catalog)


def workload(words: str, rays: int | None = None, sheep: int | None = None) -> Workload:
    """Random genomes under `train`'s overrides, or trained ones if the first word is a subject."""
    first, *rest = words.split()
    if "=" not in first:
        subject = neuroevo.load(first, *rest)
        # Exact copies would all play the same game, which a processor learns to predict.
        spread = 0.01 * float(subject.genome.square().mean().sqrt().nan_to_num())
        return Workload(subject.policy, subject.genome, spread, LATE)
    if sheep:
        FIELDS["open"] = FIELDS["open"]._replace(sheep=sheep)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if rays:
            Path("rover.py").write_text(_manuals_world(rays), encoding="utf-8")
        config = config_of([first, *rest, "device=cpu"])
    policy = replace(config.policy, world=config.world.variants[0])
    return Workload(policy, policy.first_genome().float(), 0.5, 1)


def _manuals_world(rays: int) -> str:
    source = re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    source, changed = re.subn(r"\brays=\d+", f"rays={rays}", source)
    assert changed == 1, f"the example in {MANUAL} should set its rays once"
    return source
