"""The picture of the walker on its way."""

from dataclasses import replace

import torch
from torch import Tensor

from envs_torch.rigid import Camera, Terrain
from envs_torch.scene import Line, Polygon, Scene, Shape, Text
from envs_torch.walker.body import RAYS, WALKER, origin
from envs_torch.walker.ground import FINISH, START
from envs_torch.walker.state import WalkerState

VIEW = (14.0, 7.5)


def draw(state: WalkerState, terrain: Terrain, rays: Tensor) -> Scene:
    eye = origin(state.bodies)
    x = float(eye[0])
    camera = Camera((x - VIEW[0] / 3, 1.2), VIEW)
    ends = (eye + rays[:, None] * torch.tensor(RAYS)).tolist()
    behind: list[Shape] = [
        Line([camera(eye.tolist()), camera(end)], 0.025, color="#ffffff38", overlay="rays")
        for end in ends
    ]
    for place in (START - 2, FINISH):
        foot, top = camera((place, float(terrain.height(torch.tensor(place))))), 1.6
        tip = foot[0], foot[1] - top
        flag = [tip, (tip[0] + 0.7, tip[1] + 0.22), (tip[0], tip[1] + 0.44)]
        behind += [Line([foot, tip], 0.05, color="#e6edf7"), Polygon(flag, color="#ff6b6b")]
    words = f"{round(x - START)} m   score {round(float(state.score))}"
    scene = WALKER.scene(state.bodies, terrain, camera=camera)
    return replace(scene, shapes=[*behind, *scene.shapes, Text((0.3, 0.2), words, color="#e6edf7")])
