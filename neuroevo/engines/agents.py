"""One policy in all the places that it plays."""

from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch import random
from envs_torch.control import native_compiler, vmap_or_each
from neuroevo.plain import for_engine, playable_policy
from neuroevo.policies import Policy
from neuroevo.policies.neat import GraphNetwork


@dataclass(frozen=True)
class Agents:
    """With a `count`, observations, actions and memories have a leading axis of that length."""

    policy: Policy
    count: int | None
    genome_each: bool = False
    _player: Policy = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_player", playable_policy(self.policy))

    def start(self, genes: Tensor) -> Any:
        if not self.count:
            return self._player.start(genes)
        genomes = genes.expand(self.count, -1)
        memory = self._player.start(genomes[0])
        return torch.vmap(self._player.start)(genomes) if tree_leaves(memory) else memory

    def act(self, genes: Tensor, observation: Any, memory: Any, key: Tensor) -> Any:
        keys = random.fold(key, torch.arange(self.count)) if self.count else key
        return self.act_with_keys(genes, observation, memory, keys)

    def act_with_keys(self, genes: Tensor, observation: Any, memory: Any, keys: Tensor) -> Any:
        if not self.count:
            return self._player.act(genes, observation, memory, keys)
        if self._player is not self.policy and not for_engine(keys.device):  # as plain Python
            given = genes.expand(len(keys), -1), observation, memory, keys
            rows = [self._player.act(*tree_map(itemgetter(n), given)) for n in range(len(keys))]
            return tree_map(lambda *parts: torch.stack(parts), *rows)
        if type(self._player) is GraphNetwork and native_compiler():
            return self._player.act_in_turn(genes, observation, memory)
        if self.genome_each:
            return vmap_or_each(self._player.act, genes, observation, memory, keys)
        return vmap_or_each(partial(self._player.act, genes), observation, memory, keys)
