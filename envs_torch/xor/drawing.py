"""The picture of the truth table, with the answers so far."""

from envs_torch.scene import Box, Line, Scene, Shape, Text
from envs_torch.xor.state import TARGETS, XorState

BAR_START, BAR_LENGTH = 52, 76


def draw(state: XorState) -> Scene:
    shapes: list[Shape] = []
    for case, target in enumerate(TARGETS):
        y, mark = 10 + 19 * case, BAR_START + BAR_LENGTH * target
        shapes += [
            Text((8, y + 2), f"{case >> 1} xor {case & 1}", 8, color="#e6edf7"),
            Box((BAR_START, y), (BAR_LENGTH, 12), color="#1f2939"),
        ]
        if state.turns[case] < state.asked:
            answer = float(state.answers[case])
            color = "#3ecf8e" if abs(answer - target) < 0.5 else "#ff6b6b"
            shapes += [
                Box((BAR_START, y), (BAR_LENGTH * answer, 12), color=color),
                Text((BAR_START + BAR_LENGTH + 6, y + 2), f"{answer:.2f}", 8, color=color),
            ]
        shapes.append(Line([(mark, y - 1), (mark, y + 13)], 1.2, color="#ffd166"))
    return Scene((160, 90), "#10151f", shapes, steps_per_second=2)
