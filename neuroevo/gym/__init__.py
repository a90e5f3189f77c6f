"""Gymnasium, both ways: an environment `as_world`, and an environment made `from_world`.

Importing this registers each shipped world as `neuroevo/NAME-v0`.
"""

import gymnasium

from neuroevo.config.catalog import Catalog
from neuroevo.gym.from_world.envs import WorldEnv, WorldVectorEnv
from neuroevo.subjects import torch_worlds

__all__ = ["WorldEnv", "WorldVectorEnv"]

for _name in torch_worlds(Catalog()):
    gymnasium.register(
        f"neuroevo/{_name}-v0",
        entry_point="neuroevo.gym:WorldEnv",
        vector_entry_point="neuroevo.gym:WorldVectorEnv",
        kwargs={"world": _name},
    )
