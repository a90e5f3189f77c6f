"""The picture of a game of snake."""

from torch import Tensor

from envs_torch.scene import Box, Disc, Line, Scene, Shape, Text
from envs_torch.snake.state import MAX_ENERGY, MOVES, RAYS, SnakeState


def draw(state: SnakeState, width: int, ray_lengths: Tensor) -> Scene:
    size = int(state.size)
    margin, header = 0.04 * size, 0.13 * size

    def centre(x: float, y: float) -> tuple[float, float]:
        return margin + x + 0.5, header + y + 0.5

    shapes: list[Shape] = [Box((margin, header), (size, size), 0.15, color="#1b2433")]
    shapes += [
        Box((margin + x, header + y), (1, 1), color="#1f2a3b")
        for x in range(size)
        for y in range(size)
        if (x + y) % 2
    ]
    if state.length < size**2:
        shapes.append(Disc(centre(*state.food.tolist()), 0.34, color="#ff6b6b"))

    entered = state.entered.view(width, width)[:size, :size].flatten()
    newest_first = entered.argsort(descending=True)[: int(state.length)].tolist()
    body = [centre(cell % size, cell // size) for cell in newest_first]
    shapes.append(Line(body, 0.68, color="#3ecf8e"))
    shapes.append(Disc(body[0], 0.42, color="#ffb454" if state.crashed else "#8ff0c0"))
    x, y = state.head.tolist()
    dx, dy = list(MOVES.values())[int(state.heading)]
    shapes += [
        Disc(centre(x + 0.14 * dx - side * dy, y + 0.14 * dy + side * dx), 0.08, color="#10151f")
        for side in (-0.18, 0.18)
    ]
    for (dx, dy), length in zip(RAYS.values(), ray_lengths.tolist(), strict=True):
        end = centre(x + (length - 0.5) * dx, y + (length - 0.5) * dy)
        shapes.append(Disc(end, 0.07, color="#ffffffb0", overlay="rays"))

    gauge, full, height = (margin + 0.55 * size, 0.05 * size), 0.45 * size, 0.03 * size
    charge = max(int(state.energy), 0) / MAX_ENERGY
    meals = int(state.length) - 1
    caption = "1 meal" if meals == 1 else f"{meals} meals"
    shapes += [
        Text((margin, 0.035 * size), caption, 0.06 * size, color="#e6edf7"),
        Box(gauge, (full, height), color="#2a374d", overlay="energy"),
        Box(gauge, (full * charge, height), color="#ffd166", overlay="energy"),
    ]
    return Scene((size + 2 * margin, size + header + margin), "#10151f", shapes, 20)
