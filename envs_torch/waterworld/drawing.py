"""The picture of WaterWorld."""

from torch import Tensor

from envs_torch.scene import Box, Disc, Line, Scene, Shape, Text, Trail
from envs_torch.waterworld.state import RADIUS, SIZE, WaterWorldState

MARGIN, HEADER = 20.0, 64.0
FOOD, POISON, AGENT = "#3ecf8e", "#ff6b6b", "#ffd166"


def draw(state: WaterWorldState, ray_ends: Tensor, seen: Tensor) -> Scene:
    """`seen` is the item that each ray ends on, or -1."""
    origin = state.position.new_tensor([MARGIN, HEADER])
    agent = (origin + state.position).tolist()
    colors = [FOOD if food else POISON for food in state.is_food.tolist()]
    shapes: list[Shape] = [
        Box((MARGIN - 3, HEADER - 3), (SIZE + 6, SIZE + 6), 7, color="#2b4a6b"),
        Box((MARGIN, HEADER), (SIZE, SIZE), 4, color="#10263d"),
        Trail("agent", agent, 2, color=AGENT + "40", overlay="trail"),
    ]
    for end, item in zip((origin + ray_ends).tolist(), seen.tolist(), strict=True):
        color = "#9cc4ec30" if item < 0 else colors[item] + "c0"
        shapes.append(Line([agent, end], 1.2, color=color, overlay="rays"))

    centres = origin + state.item_positions
    wakes = centres - 8 * state.item_velocities
    for item in (~state.eaten).nonzero()[:, 0].tolist():
        centre, color = centres[item].tolist(), colors[item]
        shapes.append(Line([wakes[item].tolist(), centre], RADIUS, color=color + "28"))
        # Poison is a ring, so that colour is not the only difference.
        shapes.append(Disc(centre, RADIUS, color=color))
        if color == POISON:
            shapes.append(Disc(centre, 0.55 * RADIUS, color="#10263d"))

    food, poison = int(state.food_eaten), int(state.poison_eaten)
    shapes += [
        Disc(agent, 1.6 * RADIUS, color=AGENT + "30"),
        Disc(agent, RADIUS, color=AGENT),
        Text((MARGIN, 18), f"score {food - poison}", 26, color="#e6edf7"),
        Text((MARGIN + 370, 22), f"food {food}", 20, color=FOOD),
        Text((MARGIN + 490, 22), f"poison {poison}", 20, color=POISON),
    ]
    return Scene((SIZE + 2 * MARGIN, SIZE + HEADER + MARGIN), "#10151f", shapes, 40)
