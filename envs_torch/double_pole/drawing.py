"""The picture of a cart and its two poles."""

from envs_torch.cart_drawing import cart_scene, hinge, lean_limits, pole
from envs_torch.double_pole.state import (
    LONG,
    MAX_FORCE,
    MAX_LEAN,
    SHORT,
    TIME_STEP,
    DoublePoleState,
)
from envs_torch.scene import Scene


def draw(state: DoublePoleState) -> Scene:
    x, y = hinge(float(state.position))
    long_base, short_base = (x - 0.1, y - 0.08), (x + 0.12, y - 0.08)
    return cart_scene(
        float(state.position),
        push=float(state.force) / MAX_FORCE,
        failed=not state.balanced,
        behind=[lean_limits(long_base, MAX_LEAN, 2 * LONG.half_length)],
        poles=[
            *pole(long_base, float(state.long_angle), 2 * LONG.half_length, "#ffd166", 0.045),
            *pole(short_base, float(state.short_angle), 2 * SHORT.half_length, "#f78fb3", 0.035),
        ],
        caption=f"step {int(state.steps):,}",
        steps_per_second=1 / TIME_STEP,
    )
