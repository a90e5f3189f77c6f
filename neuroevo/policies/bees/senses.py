"""What the bees' controllers need of their world."""

from envs_torch import World
from envs_torch.bees import compass
from envs_torch.settings import SettingError


def require_compass(world: World, name: str) -> None:
    if not compass.INPUTS.keys() <= world.inputs.keys():
        raise SettingError(
            "name", f"is {name}, which reads a compass and needs env=bees env.homing=network"
        )


def eyes(world: World) -> list[str]:
    return [group for group in world.inputs if group not in compass.INPUTS]


def ray_angles(world: World) -> list[float]:
    """In degrees from the heading, for one eye after the other."""
    return [float(name) for eye in eyes(world) for name in world.inputs[eye]]
