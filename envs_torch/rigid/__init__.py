"""Rigid bodies in the plane, in metres, kilograms, seconds and radians. The y axis points up."""

from envs_torch.rigid.checks import DescriptionError
from envs_torch.rigid.drawing import Camera
from envs_torch.rigid.parts import GROUND, Body, Revolute, Spring
from envs_torch.rigid.shape import Shape, box, capsule, disc, polygon
from envs_torch.rigid.state import Bodies
from envs_torch.rigid.system import System
from envs_torch.rigid.terrain import Terrain

__all__ = [
    "GROUND",
    "Bodies",
    "Body",
    "Camera",
    "DescriptionError",
    "Revolute",
    "Shape",
    "Spring",
    "System",
    "Terrain",
    "box",
    "capsule",
    "disc",
    "polygon",
]

USES_MASKS = True  # so the layer for plain Python leaves it as it is
