"""One-move games whose right answers are known. Tests also load this file as a user's own."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Role, World, random
from envs_torch.scene import Disc, Scene
from tests.toy_worlds import Darts


@dataclass(frozen=True)
class Relay(Darts):
    """Its players have a genome each in training only, as the bees do."""

    def for_evaluation(self):
        return replace(super().for_evaluation(), players=0)


class Moves(NamedTuple):
    cue: Tensor  # which both sides see
    moves: Tensor


@dataclass(frozen=True)
class Contest(World[Moves]):
    """`skill` is transitive: the nearer to the cue wins. In `cycle`, the three outputs are the odds
    of rock, paper and scissors. In `team`, all score by how near the worst came, and in `lift` only
    if all came near. In `commons`, each takes a share of what the takings leave.
    """

    game: str = "skill"
    players: int = 2
    head_start: float = 0.0  # for the first agent
    inputs = {"cue": ("x",)}  # noqa: RUF012
    outputs = ("a", "b", "c")
    max_steps = 1
    genome_per_agent = True

    @property
    def agents(self):
        return self.players

    def reset(self, keys, generation):
        return Moves(random.uniform(keys, (1,), 0.5, 1.5), torch.zeros(len(keys), self.players, 3))

    def observe(self, state):
        return {"cue": state.cue.expand(self.players, 1)}

    def step(self, state, action, key):
        return state._replace(moves=action)

    def done(self, state):
        return state.cue[0] < 0

    def fitness(self, state):
        miss = (state.moves[:, 0] - state.cue).abs()
        if self.game == "team":
            return -miss.max().expand(self.players)
        if self.game == "lift":
            return (miss.max() < 1).float().expand(self.players)
        if self.game == "commons":
            return state.moves[:, 0] * (1 - state.moves[:, 0].sum())
        if self.game == "cycle":
            odds = state.moves.softmax(1)
            return (odds * (odds.roll(1, 1) - odds.roll(-1, 1)).flip(0)).sum(1)
        skill = self.head_start * (torch.arange(self.players) == 0) - miss
        return skill - skill.mean()

    def metrics(self, state):
        return {"miss": (state.moves[:, 0] - state.cue).abs().mean()}

    def scene(self, state):
        return Scene((4, 4), "#000000", [Disc((float(state.cue), 2), 0.2, color="#ff0000")])


@dataclass(frozen=True)
class Chase(World[Moves]):
    """The seeker is paid for being near the hider, who is paid for being far, and near the cue.

    As `partners`, both are paid for the seeker's being near the cue that only the hider sees.
    """

    partners: bool = False
    max_steps = 2
    roles = {  # noqa: RUF012
        "seeker": Role(inputs={"hider": ("x",)}, outputs=("x",)),
        "hider": Role(inputs={"cue": ("x", "squared")}, outputs=("x", "idle")),
    }

    def reset(self, keys, generation):
        return Moves(random.uniform(keys, (1,), -1, 1), torch.zeros(len(keys), 2))

    def observe(self, state):
        cue = torch.cat([state.cue, state.cue.square()])
        return {"seeker": {"hider": state.moves[1:]}, "hider": {"cue": cue}}

    def step(self, state, action, key):
        return state._replace(moves=torch.stack([action["seeker"][0], action["hider"][0]]))

    def done(self, state):
        return state.cue[0] > 1

    def fitness(self, state):
        (seeker, hider), cue = state.moves, state.cue[0]
        if self.partners:
            return dict.fromkeys(self.roles, -(seeker - cue).abs())
        gap = (seeker - hider).abs()
        return {"seeker": -gap, "hider": gap.clamp(max=1) - 0.2 * (hider - cue).abs()}

    def metrics(self, state):
        return {"gap": (state.moves[0] - state.moves[1]).abs()}

    def scene(self, state):
        return Scene((4, 4), "#000000", [Disc((state.moves + 2).tolist(), 0.2, color="#ff0000")])


@dataclass(frozen=True)
class Password(World[Moves]):
    """Two allies gain by naming the same number, and both want it far from the guard's."""

    max_steps = 1
    roles = {  # noqa: RUF012
        name: Role(inputs={"cue": ("x",)}, outputs=("x",)) for name in ("guard", "caller", "hearer")
    }

    def reset(self, keys, generation):
        return Moves(random.uniform(keys, (1,)), torch.zeros(len(keys), 3))

    def observe(self, state):
        return {role: {"cue": state.cue} for role in self.roles}

    def step(self, state, action, key):
        return state._replace(moves=torch.cat([action[role] for role in self.roles]))

    def done(self, state):
        return state.cue[0] > 1

    def fitness(self, state):
        guard, caller, hearer = state.moves
        gain = 0.1 * (caller - guard).abs() - (caller - hearer).abs()
        return {"guard": -gain, "caller": gain, "hearer": gain}
