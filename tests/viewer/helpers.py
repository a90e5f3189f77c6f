import io
from dataclasses import dataclass
from typing import NamedTuple

import PIL.Image
import torch
from torch import Tensor

from envs_torch import World, random
from envs_torch.keyboard import Controls
from envs_torch.scene import Box, Disc, Image, Line, Polygon, Scene, Text, Trail
from neuroevo import api
from neuroevo.api.loading import watched_subjects
from neuroevo.policies.mlp import MLP
from neuroevo.subjects import Subject

EAGER = {"engine": "batched", "device": "cpu"}
MARKUP = "</script><img src=x onerror=alert(1)>$nonce"
PIXEL_IS = """([x, y, color]) => {
    const canvas = document.querySelector(".picture canvas");
    const pixel = canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1);
    return color.every((part, n) => Math.abs(part - pixel.data[n]) <= 2);
}"""


def plain_png(color):
    png = io.BytesIO()
    PIL.Image.new("RGB", (3, 2), color).save(png, "PNG")
    return png.getvalue()


POSTER = plain_png("#ff00ff")


class Walked(NamedTuple):
    x: Tensor
    wind: Tensor


@dataclass(frozen=True)
class Walk(World[Walked]):
    """Walk to the right in a gusty wind. Its scene has one of each shape."""

    steps: int = 40
    word: str = "wind"  # of an input group, an overlay, a metric and a caption
    broken: bool = False
    prize: float = 1.0  # for each unit walked

    @property
    def inputs(self):
        return {"self": ("x",), self.word: (self.word,)}

    @property
    def outputs(self):
        return ("stride",)

    @property
    def max_steps(self):
        return self.steps

    @property
    def controls(self):
        def action(state, keys):
            return torch.tensor([float("d" in keys) - float("a" in keys)])

        return Controls({"a": "left", "d": "right"}, action, "hold")

    def reset(self, keys, generation):
        return Walked(torch.zeros(len(keys)), random.uniform(keys, (), 0.5, 1))

    def observe(self, state):
        return {"self": state.x[None], self.word: state.wind[None]}

    def step(self, state, action, key):
        return Walked(
            state.x + action[0].clamp(-1, 1) / self.steps, random.uniform(key, (), 0.5, 1)
        )

    def done(self, state):
        return state.x.isnan()

    def fitness(self, state):
        return self.prize * state.x

    def metrics(self, state):
        return {self.word: state.wind, "never": state.x * torch.nan}

    def scene(self, state):
        if self.broken and state.x != 0:
            raise RuntimeError("the easel fell over")
        spot = (10 + 80 * float(state.x), 40)
        shapes = [
            Box((0, 0), (20, 10), 2, color="#0000ff"),
            Image(POSTER, (80, 15), (10, 10)),
            Polygon([(30, 0), (50, 0), (40, 15)], color="#ffff00"),
            Line([(60, 5), (float("nan"), 0), (90, 5)], 4, color="#00ffff", overlay=self.word),
            Text((2, 18), self.word, 8, color="#ffffff"),
            Trail("walker", spot, 4, color="#00ff0080", overlay="trail"),
            Disc(spot, 3, color="#ff0000"),
        ]
        return Scene((100, 50), "#000000", shapes, 20)


def walker(**settings):
    """Its stride is tanh of the wind."""
    policy = MLP(Walk(**settings), hidden=(1,))
    genome = torch.tensor([0.0, 1.0, 0.0, 1.0, 0.0])
    names = {"env": "tests.viewer.helpers:Walk", "policy": "mlp"}
    return Subject(settings.get("word", "walker"), names, policy, genome)


def untrained(name, world):
    policy = MLP(world, hidden=(2,))
    return Subject(name, {"env": name, "policy": "mlp"}, policy, torch.zeros(policy.genes))


def watched_of(*subjects, **settings):
    return watched_subjects(subjects, (), EAGER | settings, None, ())


def train_walkers(out, generations, *overrides):
    small = "search.population=8", "policy.hidden=[2]", "validation.episodes=2", "episodes=1"
    limit = f"stop.generations={generations}"
    return api.train(
        *small, limit, *overrides, env=Walk(steps=6), out=out, gif=False, progress=False, **EAGER
    )
