"""Small worlds in which different genomes meet, written as a user would."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Role, World, random
from envs_torch.keyboard import Controls
from envs_torch.roles import RoleView
from envs_torch.scene import Disc, Scene
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP
from neuroevo.subjects import Subject


class Line(NamedTuple):
    at: Tensor
    goal: Tensor


@dataclass(frozen=True)
class Dash(World):
    """Whoever ends nearest the goal wins. Each agent starts further from it than the one before."""

    agents: int = 2
    genome_per_agent = True
    inputs = {"goal": ("offset",), "me": ("x",)}  # noqa: RUF012
    outputs = ("move",)
    max_steps = 12
    controls = Controls(
        {"ArrowRight": "run"}, lambda s, keys: torch.tensor([9.0 * bool(keys)]), "turns", agent=1
    )

    @property
    def sides(self):
        return ("near", "far") if self.agents == 2 else ()

    def reset(self, keys, generation):
        at = -0.1 * torch.arange(self.agents).repeat(len(keys), 1)
        return Line(at, random.uniform(keys, (), 0.3, 0.9))

    def observe(self, s):
        return {"goal": s.goal - s.at, "me": s.at}

    def step(self, s, action, key):
        return Line(s.at + 0.1 * action[:, 0].clamp(-1, 1), s.goal)

    def done(self, s):
        return False

    def fitness(self, s):
        miss = (s.at - s.goal).abs()
        return miss.mean() - miss

    def metrics(self, s):
        return {"first_at": s.at[0], "last_at": s.at[-1]}

    def scene(self, s):
        discs = [Disc((x + 2, 0.5), 0.1, color="#ffffff") for x in s.at.tolist()]
        return Scene((4, 1), "#000000", discs)


class Field(NamedTuple):
    hounds: Tensor
    fox: Tensor
    steps: Tensor


@dataclass(frozen=True)
class Hunt(World):
    speed: float = 0.1
    max_steps = 15
    roles = {  # noqa: RUF012
        "hound": Role(inputs={"fox": ("offset",)}, outputs=("move",), agents=2),
        "fox": Role(
            inputs={"me": ("x",), "hounds": ("first", "second")},
            outputs=("left", "right"),
            controls=Controls({"Space": "run"}, lambda s, keys: [0.0, float(bool(keys))], "turns"),
        ),
    }

    def reset(self, keys, generation):
        places = random.uniform(keys, (3,), -1, 1)
        return Field(places[:, :2] - 1.5, places[:, 2], torch.zeros(len(keys)))

    def observe(self, s):
        return {
            "hound": {"fox": s.fox - s.hounds},
            "fox": {"me": s.fox, "hounds": [s.hounds[0] - s.fox, s.hounds[1] - s.fox]},
        }

    def step(self, s, action, key):
        left, right = action["fox"]
        fox = s.fox + (0.05 if right > left else -0.05)
        return Field(s.hounds + self.speed * action["hound"][:, 0].clamp(-1, 1), fox, s.steps + 1)

    def done(self, s):
        return (s.hounds - s.fox).abs().min() < 0.1

    def fitness(self, s):
        return {"hound": -(s.hounds - s.fox).abs(), "fox": s.steps}

    def metrics(self, s):
        return {"fox_at": s.fox}

    def scene(self, s):
        places = [*s.hounds.tolist(), float(s.fox)]
        return Scene((8, 1), "#000000", [Disc((x + 4, 0.5), 0.1, color="#ffffff") for x in places])


@dataclass(frozen=True)
class Tiring(Policy):
    """Scripted, with a memory: it runs for three steps."""

    world: World

    def start(self, genome):
        return 0

    def act(self, genome, observation, memory, key):
        return [1.0 if memory < 3 else 0.0], memory + 1


def dasher(label, gain=0.0, **settings):
    """It moves by `gain` times its distance from the goal."""
    names = {"env": f"{__name__}:Dash", "policy": "mlp"}
    policy = MLP(Dash(**settings), hidden=())
    return Subject(label, names, policy, torch.tensor([gain, 0.0, 0.0]), {"generation": 1})


def hunters(label, chase=0.0, flee=1.0):
    """Hounds that go for the fox, and a fox that runs from them if `flee` is above 0."""
    names = {"env": f"{__name__}:Hunt", "policy": "mlp"}
    hound, fox = (
        Subject(label, names, MLP(RoleView(Hunt(), role), hidden=()), torch.tensor(genes))
        for role, genes in (("hound", [chase, 0.0]), ("fox", [0.0] * 7 + [flee]))
    )
    return replace(hound, origin={"generation": 1}, others=(fox,))
