"""A sound world, and copies of it with one mistake each. `# here` marks a line to be blamed."""

import itertools
import random as python_random
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch import World, branch, random
from envs_torch.scene import Disc, Scene

WIND = torch.tensor([0.1, 0.0])
CALLS = itertools.count()
MEMO = {}


class Drift(NamedTuple):
    position: Tensor
    steps: Tensor


@dataclass(frozen=True)
class Sound(World):
    inputs = {"position": ("x", "y")}  # noqa: RUF012
    outputs = ("x", "y")
    max_steps = 30

    def reset(self, keys, generation):
        return Drift(random.uniform(keys, (2,)), torch.zeros(len(keys), dtype=torch.int32))

    def observe(self, state):
        return {"position": state.position}

    def step(self, state, action, key):
        return Drift(self.moved(state, key) + 0.1 * action.tanh(), state.steps + 1)

    def moved(self, state, key):
        return state.position + 0.01 * random.normal(key, (2,))

    def done(self, state):
        return state.position.abs().max() > 100

    def fitness(self, state):
        return -state.position.norm()

    def scene(self, state):
        return Scene((4, 4), "#000000", [Disc(state.position.tolist(), 1, color="#ffffff")])


class UndefinedAtFirst(Sound):
    """NaN stands for something that has not happened, and is masked where it is read."""

    def reset(self, keys, generation):
        state = super().reset(keys, generation)
        return state._replace(position=state.position * torch.nan)

    def observe(self, state):
        return {"position": state.position.nan_to_num()}

    def fitness(self, state):
        return state.steps

    def metrics(self, state):
        return {"distance": state.position.norm()}


class NamesAsText(Sound):
    outputs = "turn"


class NoSteps(Sound):
    max_steps = 0


class VariantWithOtherInputs(Sound):
    variants = property(lambda self: (self, ThreeInputs()))


class UnbatchedReset(Sound):
    def reset(self, keys, generation):
        return Drift(torch.zeros(3), torch.zeros(len(keys), dtype=torch.int32))


class PythonNumberInState(Sound):
    def reset(self, keys, generation):
        return super().reset(keys, generation)._replace(steps=0)


class FailingReset(Sound):
    def reset(self, keys, generation):
        return Drift(keys.positions, keys)  # here


class ThreeInputs(Sound):
    inputs = {"position": ("x", "y", "z")}  # noqa: RUF012


class MissingGroup(Sound):
    inputs = {"place": ("x", "y")}  # noqa: RUF012


class WideObservation(Sound):
    def observe(self, state):
        return {"position": state.position.double()}


class ThreeOutputs(Sound):
    outputs = ("x", "y", "z")


class PythonDone(Sound):
    def done(self, state):
        return False


class VectorFitness(Sound):
    def fitness(self, state):
        return state.position


class VectorMetric(Sound):
    def metrics(self, state):
        return {"place": state.position}


class ChangingDtype(Sound):
    def step(self, state, action, key):
        return Drift(state.position, state.steps + 1.0)


class ChangingShape(Sound):
    def step(self, state, action, key):
        return Drift(state.position, state.steps + torch.ones(1, dtype=torch.int32))


class BrokenOnlyInEvaluation(Sound):
    def for_evaluation(self):
        return VectorFitness()


class InPlace(Sound):
    def moved(self, state, key):
        state.position[0] += 1  # here
        return state.position


class TorchGenerator(Sound):
    def moved(self, state, key):
        return state.position + torch.randn(2)  # here


class NumpyGenerator(Sound):
    def reset(self, keys, generation):
        state = super().reset(keys, generation)
        return state._replace(position=state.position + np.random.rand())


class PythonGenerator(Sound):
    def moved(self, state, key):
        return state.position + python_random.random()


class Counter(Sound):
    def fitness(self, state):
        return state.position.sum() + next(CALLS)


class RemembersReset(Sound):
    def reset(self, keys, generation):
        MEMO["goal"] = float(random.uniform(keys[0]))
        return super().reset(keys, generation)

    def observe(self, state):
        return {"position": state.position - MEMO["goal"]}


class DependsOnBatch(Sound):
    def reset(self, keys, generation):
        return Drift(random.uniform(keys[0], (len(keys), 2)), torch.zeros_like(keys))


class PythonIf(Sound):
    def moved(self, state, key):
        if state.position[0] > 0:
            return state.position
        return -state.position


class Item(Sound):
    def fitness(self, state):
        return torch.tensor(state.steps.item())


class TensorIndex(Sound):
    def fitness(self, state):
        return state.position[state.steps % 2]


class ModuleLevelTensor(Sound):
    def moved(self, state, key):
        return state.position + WIND


class NamedDeviceInRareBranch(Sound):
    def moved(self, state, key):
        def gust():
            return state.position + torch.ones(2, device="cpu")

        return branch(state.steps > 1000, gust, lambda: state.position)


class ManySlips(Sound):
    def observe(self, state):
        return {"position": torch.fft.fft(state.position).real}  # here

    def moved(self, state, key):
        if state.steps > 1000:
            state.position[0] = 0  # here
        near = []
        if state.position[0] > 0:
            near.append(1)  # here
        return torch.fft.ifft(state.position).real  # here

    def fitness(self, state):
        return sorted(state.position)[0]  # here


class Unfusable(Sound):
    def moved(self, state, key):
        return torch.fft.fft(state.position).real / 2  # here


class CompiledDifferently(Sound):
    """Stands in for a fault in the compiler that shows only late in an episode."""

    def moved(self, state, key):
        tracing = type(torch.utils._python_dispatch._get_current_dispatch_mode()).__name__
        return state.position + (state.steps > 20) * (tracing == "Tracer")


class LateNan(Sound):
    def moved(self, state, key):
        fuel = torch.sqrt(25.0 - state.steps)  # here
        return state.position + 0.01 * fuel


class InfiniteInput(Sound):
    def observe(self, state):
        pace = 1 / state.steps  # here
        return {"position": torch.stack([state.position[0], pace])}


class RareNanFitness(Sound):
    def reset(self, keys, generation):
        steps = torch.where(random.uniform(keys) < 0.08, -100, 0)
        return super().reset(keys, generation)._replace(steps=steps)

    def fitness(self, state):
        return state.steps.log()  # here


class BadColor(Sound):
    def scene(self, state):
        return replace(super().scene(state), background="#00zz00")


class LateSceneFailure(Sound):
    def scene(self, state):
        return [super().scene(state)][int(state.steps) // 30]  # here
