"""A day in the bee colony."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.bees import compass, meadow, moves
from envs_torch.bees.drawing import draw
from envs_torch.bees.state import BEES, BeesState, Task
from envs_torch.bees.vision import EYES, look
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.world import Observation, World, batch_invariant

DAWN = 11  # moves on which nobody stirs
RECALL, SHORTEST_RECALLED_DAY = 1000, 3000  # foragers turn for home with RECALL moves left
DRIFT = {"mono": 5.0, "stereo": 2.0}  # sideways speed on one wing, as a multiple of forward speed

Vision = Literal["mono", "stereo"]
Genomes = Literal["shared", "per_bee"]
LastFlower = Literal["end", "recall"]
Homing = Literal["scripted", "network"]
CHOICES = {"vision": Vision, "genomes": Genomes, "last_flower": LastFlower, "homing": Homing}


@dataclass(frozen=True)
class Bees(World[BeesState]):
    """24 bees fetch nectar from 130 flowers among trees, and carry it home to bed.

    Observation, per bee: a reading for each ray, and the compass if its network flies it home.
    Action: the beat of each wing, from -1 to 1.
    Score: the nectar that a colony with a shared genome delivers, or a fitness for each bee.
    End: dusk, the last flower, or no bee left awake.
    """

    vision: Vision = "mono"
    genomes: Genomes = "shared"
    first_day: int = 500  # moves, in generation 1
    day_growth: int = 100  # per generation
    longest_day: int = 4200
    last_flower: LastFlower = "end"  # ends the day, or recalls the foragers
    drift: bool = True
    # A bee's own fitness:
    distance_reward: float = 1.0
    nectar_reward: float = 10_000.0
    outside_reward: float = 1000.0
    sleep_reward: float = 1000.0
    survival_reward: float = 0.0  # for neither crashing nor stalling
    waste_reward: float = 0.0  # per nectar that it does not deliver, on a day with a recall
    homing: Homing = "scripted"  # who flies a bee back to the door

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in get_args(choices):
                raise SettingError(name, f"must be {' or '.join(get_args(choices))}, not {value}")
        require_range(self, "first_day", "longest_day", low=1, high=10**6)
        require_range(self, "day_growth", low=0, high=10**6)
        require_range(self, *(name for name in vars(self) if name.endswith("_reward")))

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        rays = {name: eye.names for name, eye in EYES[self.vision].items()}
        return rays | compass.INPUTS if self.homing == "network" else rays

    @property
    def outputs(self) -> tuple[str, ...]:
        return "left_wing", "right_wing"

    @property
    def max_steps(self) -> int:
        return self.longest_day

    @property
    def agents(self) -> int:
        return BEES

    @property
    def genome_per_agent(self) -> bool:
        return self.genomes == "per_bee"

    def for_evaluation(self) -> Self:
        return replace(self, genomes="shared", first_day=self.longest_day)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> BeesState:
        def everywhere(value: float, *shape: int) -> Tensor:
            dtype = torch.int32 if type(value) is int else None
            return torch.full((len(keys), *shape), value, dtype=dtype)

        day = min(self.first_day + self.day_growth * max(generation - 1, 0), self.longest_day)
        rays = sum(eye.rays for eye in EYES[self.vision].values())
        tree_keys, flower_keys = random.split(keys, 2)
        trees, tree_radii = meadow.plant_trees(tree_keys)
        return BeesState(
            trees=trees,
            tree_radii=tree_radii,
            flowers=meadow.plant_flowers(flower_keys, trees),
            day=everywhere(day),
            move=everywhere(0),
            in_bloom=everywhere(True, meadow.FLOWERS),
            beds_taken=everywhere(0),
            position=torch.tensor(meadow.BEDS).repeat(len(keys), 1, 1),
            heading=everywhere(meadow.UP, BEES),
            task=everywhere(Task.COLLECT, BEES),
            nectar=everywhere(0, BEES),
            sipping=everywhere(0, BEES),
            flown=everywhere(0.0, BEES),
            moves_made=everywhere(0, BEES),
            left_hive=everywhere(False, BEES),
            removed_at=everywhere(0, BEES),
            track=everywhere(0.0, moves.TRACK_STARTS[-1], 2),
            view=everywhere(0.0, BEES, rays),  # opens during dawn
            way_blocked=everywhere(False, BEES),
        )

    def observe(self, state: BeesState) -> Observation:
        eyes = EYES[self.vision]
        rays = dict(zip(eyes, state.view.chunk(len(eyes), -1), strict=True))
        return rays | compass.sense(state) if self.homing == "network" else rays

    def step(self, state: BeesState, action: Tensor, key: Tensor) -> BeesState:
        move = state.move + 1
        state = state._replace(
            move=move, removed_at=torch.where(state.alive, move, state.removed_at)
        )
        moving = state.awake & (state.sipping == 0) & (move > DAWN)
        state = moves.travel(state, moving, action, DRIFT[self.vision] * self.drift, self.homing)
        state = moves.remove_stalled(state, moving)
        state = moves.change_tasks(state, moving, self.recalled(state))
        state = moves.sip(state, moving)
        return look(state, self.vision, self.homing)

    def recalled(self, state: BeesState) -> Tensor:
        evening = has_recall(state) & (state.move >= state.day - RECALL)
        return evening | ~state.in_bloom.any() if self.last_flower == "recall" else evening

    def done(self, state: BeesState) -> Tensor:
        over = (state.move >= state.day) | ~state.awake.any()
        return over | ~state.in_bloom.any() if self.last_flower == "end" else over

    def fitness(self, state: BeesState) -> Tensor:
        if not self.genome_per_agent:
            return state.delivered.sum()
        fitness = (
            self.distance_reward * state.flown
            + self.nectar_reward * state.nectar
            + self.outside_reward * ((state.nectar > 0) | (state.position[:, 0] > 111))
            + self.sleep_reward * (state.task == Task.SLEEP)
            + self.survival_reward * state.alive
            + self.waste_reward * (state.nectar - state.delivered) * has_recall(state)
        )
        went_to_bed = (state.task >= Task.HOME) & (state.task <= Task.SLEEP)
        idle = (state.nectar == 0) & moves.near_start(state) & ~went_to_bed
        return torch.where(idle, 0.0, fitness)

    def metrics(self, state: BeesState) -> dict[str, Tensor]:
        return {
            "collected": state.nectar.sum(),
            "delivered": state.delivered.sum(),
            "asleep": (state.task == Task.SLEEP).sum(),
            "crashed": (state.task == Task.CRASHED).sum(),
            "stalled": (state.task == Task.STALLED).sum(),
            "bee_moves": state.moves_made.sum(),
        }

    def scene(self, state: BeesState) -> Scene:
        return draw(state, self.vision, self.homing)


def has_recall(state: BeesState) -> Tensor:
    return state.day >= SHORTEST_RECALLED_DAY
