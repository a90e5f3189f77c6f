"""Two ways for a policy to play in live environments: as a kernel, or in eager torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map

from envs_torch import random
from neuroevo.engines.agreement import first_difference, sample_teams
from neuroevo.engines.game import Game, Progress
from neuroevo.errors import UserError
from neuroevo.gym.as_world.copy import Copy, GymState
from neuroevo.plain import playable_policy

CPU = torch.device("cpu")
# A smaller network acts on the CPU, beside the environments: on a GPU, each step would wait for
# a copy there and a copy back. A larger one is better off with torch's products on either.
MIN_LARGE_GENES = 100_000
EAGER_COPIES = 32  # that share the cost of torch's ops; few enough to leave other cores a share
KEY_STEPS = 64  # the policy's keys are made for this many steps at a time
BLANK = GymState._make([torch.zeros(())] * len(GymState._fields))

Watcher = Callable[[np.ndarray, list[Tensor]], None]  # gets the first copy's outputs and memory


class Starts(NamedTuple):
    """Where each of `[genomes, episodes]` episodes takes up. They are numbered row by row."""

    genomes: Tensor
    seeds: np.ndarray
    keys: np.ndarray
    steps: np.ndarray
    actions: np.ndarray  # so far
    memory: list[Tensor]

    @classmethod
    def of(cls, genomes: Tensor, progress: Progress) -> "Starts":
        # Only the actions that were taken are needed: the rest would be copied for each episode.
        taken = progress.state.actions[:, :, : int(progress.steps.max())]
        seeds, keys, steps, actions = (
            one.numpy(force=True)
            for one in (progress.state.seed, progress.key, progress.steps, taken)
        )
        memory = [leaf.to(genomes.device) for leaf in tree_leaves(progress.memory)]
        return cls(genomes, seeds, keys, steps, actions, memory)

    def reach(self, copy: Copy, episode: int) -> tuple[int, int]:
        """Brings the copy there, and gives the episode's place."""
        at = divmod(episode, self.seeds.shape[1])
        steps = self.steps.item(at)
        copy.reach(self.seeds.item(at), self.actions[at][:steps] if steps else ())
        return at


class Actor(Protocol):
    width: int  # the episodes that it plays at once

    def play(
        self, copies: Sequence[Copy], starts: Starts, episodes: range, watch: Watcher | None = None
    ) -> None:
        """Plays each episode to its end in a copy of its own."""


def actor_for(game: Game, copies: int, fuse: bool) -> Actor:
    if fuse and game.policy.genes < MIN_LARGE_GENES:
        with suppress(UserError):  # it does not fuse here, or eager torch will name its fault
            if (fused := FusedActor(game)).agrees():
                return fused
    return EagerActor(game, min(copies, EAGER_COPIES))


class _Act:
    """One step of the policy, with its memory as a list of tensors."""

    def __init__(self, game: Game) -> None:
        self._world, self._policy = game.world, playable_policy(game.policy)
        self.first_memory, self.structure = tree_flatten(
            self._policy.start(game.policy.first_genome().float())
        )

    def __call__(
        self, genome: Tensor, seen: Tensor, memory: list[Tensor], key: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        observation = self._world.observe(BLANK._replace(observation=seen))
        outputs, after = self._policy.act(
            genome, observation, self.structure.unflatten(memory), key
        )
        return outputs.float().flatten(), tree_leaves(after)


class FusedActor:
    """A call costs less than any environment's step, so episodes play one at a time.

    An episode then comes out the same in any company, and no core waits for a batch to end.
    """

    width = 1

    def __init__(self, game: Game) -> None:
        from neuroevo.compiler.cpu.bound import BoundKernel  # a GPU's run may need no LLVM

        world: Any = game.world
        self._act, self._game, self._decode = _Act(game), game, world.torch_decoder()
        seen = torch.zeros(sum(map(len, game.world.inputs.values())))
        examples = game.policy.first_genome().float(), seen, self._act.first_memory
        self._kernel = BoundKernel(self._step, (*examples, torch.tensor(0), torch.tensor(0)))
        self._arguments, self._results = tree_map(
            Tensor.numpy, (self._kernel.arguments, self._kernel.results)
        )
        self._carried = list(zip(self._arguments[2], self._results[2], strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedActor, (self._game,)

    def agrees(self) -> bool:
        """With eager torch, on a few random genomes and observations."""
        genome, seen, *_ = arguments = self._kernel.arguments
        for number, team in enumerate(sample_teams(self._game)):
            genome.copy_(team)
            seen.copy_(random.normal(random.seed_key(number), tuple(seen.shape)))
            self._kernel.launch()
            if first_difference(
                self._step(*tree_map(torch.clone, arguments)), self._kernel.results
            ):
                return False
        return True

    def play(
        self, copies: Sequence[Copy], starts: Starts, episodes: range, watch: Watcher | None = None
    ) -> None:
        [copy], [episode] = copies, episodes
        genome, seen, memory, key, steps = self._arguments
        outputs, has_nan, _, action = self._results
        if copy.observation is not seen:
            copy.observe_into(seen)
        at = starts.reach(copy, episode)
        genome[:], key[()] = starts.genomes.numpy()[at[0]], starts.keys[at]
        for own, given in zip(memory, starts.memory, strict=True):
            own[...] = given.numpy()[at]
        # A memoryview reads and writes one number several times faster than an array does.
        count, is_nan = steps.reshape(1).data, has_nan.reshape(1).data
        launch, take, carried = self._kernel.launch, copy.take, self._carried
        decoded: Callable[[], Any] = partial(copy.decode, outputs)
        if self._decode and action.dtype == np.float32:
            decoded = action.copy
        elif self._decode:
            decoded = partial(getitem, action, ()) if copy.is_gymnasiums else action.item
        while not copy.over:
            count[0] = copy.steps
            launch()
            if is_nan[0]:
                copy.step(outputs, has_nan=True)
            else:
                take(decoded())
            if watch:
                watch(outputs, [torch.tensor(leaf) for leaf in self._results[2]])
            for target, source in carried:
                target[...] = source

    def _step(
        self, genome: Tensor, seen: Tensor, memory: list[Tensor], key: Tensor, steps: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        outputs, memory = self._act(genome, seen, memory, _policy_key(key, steps))
        return (
            outputs,
            outputs.isnan().any(),
            memory,
            self._decode(outputs) if self._decode else outputs,
        )


class EagerActor:
    """The policy acts for all copies at once; they then step in turn."""

    def __init__(self, game: Game, width: int) -> None:
        self._act, self.width = _Act(game), width

    def play(
        self, copies: Sequence[Copy], starts: Starts, episodes: range, watch: Watcher | None = None
    ) -> None:
        device = starts.genomes.device
        rows, columns = map(list, zip(*map(starts.reach, copies, episodes), strict=True))
        genomes, memory = starts.genomes[rows], [leaf[rows, columns] for leaf in starts.memory]
        keys, steps = (torch.tensor(one[rows, columns]) for one in (starts.keys, starts.steps))
        seen, act = np.stack([copy.observation for copy in copies]), torch.vmap(self._act)
        live, fresh_keys = list(range(len(copies))), _policy_keys(keys.to(device), steps.to(device))
        while live := [row for row in live if not copies[row].over]:
            given = torch.tensor(seen, device=device)
            with nullcontext() if device == CPU else device:  # which slows every op
                actions, memory = act(genomes, given, memory, next(fresh_keys))
            outputs = actions.numpy(force=True)
            has_nan = np.isnan(outputs).any(1).tolist()
            for row in live:
                copies[row].step(outputs[row], has_nan[row])
                seen[row] = copies[row].observation
            if watch:
                watch(outputs[0], [leaf[0] for leaf in memory])


def _policy_key(key: Tensor, steps: Tensor) -> Tensor:
    """That of `Game.step`."""
    return random.fold(key, 2 * steps + 1)


def _policy_keys(keys: Tensor, steps: Tensor) -> Iterator[Tensor]:
    ahead = steps + torch.arange(KEY_STEPS, device=steps.device)[:, None]
    while True:
        yield from _policy_key(keys, ahead)
        ahead = ahead + KEY_STEPS
