"""The picture of the lander over the moon."""

from dataclasses import replace

from envs_torch.lander.craft import FEET, LANDER, LEG_AWAY, LEG_DOWN
from envs_torch.lander.state import HEIGHT, SPACING, WIDTH, LanderState
from envs_torch.rigid import Camera, Terrain
from envs_torch.scene import Disc, Line, Polygon, Scene, Shape, Text, Trail

CAMERA = Camera((0.0, 0.0), (WIDTH, HEIGHT + 1))
FLAME = "#ff8c42"


def draw(state: LanderState, terrain: Terrain) -> Scene:
    def seen(x: float, y: float, body: str = "hull") -> tuple[float, float]:
        return CAMERA(LANDER.point(state.bodies, body, (x, y)).tolist())

    behind: list[Shape] = [Trail("lander", seen(0, 0), 0.04, color="#ffd16640", overlay="path")]
    for vertex in (4, 6):
        x, y = CAMERA((vertex * SPACING, float(state.heights[vertex])))
        flag = [(x, y - 1.5), (x + 0.7, y - 1.28), (x, y - 1.06)]
        behind += [Line([(x, y), flag[0]], 0.06, color="#e6edf7"), Polygon(flag, color="#ff6b6b")]
    main, side = state.engines.tolist()
    if main:
        flame = [seen(-0.22, -0.33), seen(0.22, -0.33), seen(0, -0.33 - 1.1 * main)]
        behind.append(Polygon(flame, color=FLAME))
    if side:
        x = -0.45 if side > 0 else 0.45
        behind.append(Polygon([seen(x, 0.5), seen(x, 0.3), seen(x - 0.6 * side, 0.4)], color=FLAME))
    for leg, x in zip(FEET, (LEG_AWAY, -LEG_AWAY), strict=True):
        behind.append(Line([seen(0, 0), seen(x, 0.25 - LEG_DOWN, leg)], 0.06, color="#5ab0ff"))
    scene = LANDER.scene(state.bodies, terrain, camera=CAMERA)
    front = [
        Disc(seen(0, 0.15), 0.22, color="#10151f"),
        Text((0.4, 0.3), f"score {float(state.score):.0f}", color="#e6edf7"),
    ]
    return replace(scene, shapes=[*behind, *scene.shapes, *front])
