"""The picture of a cart and its pole."""

from envs_torch.cart_drawing import cart_scene, hinge, lean_limits, pole
from envs_torch.cartpole.state import HALF_LENGTH, MAX_LEAN, TIME_STEP, CartPoleState
from envs_torch.scene import Scene


def draw(state: CartPoleState) -> Scene:
    base = hinge(float(state.position))
    return cart_scene(
        float(state.position),
        push=0.5 * float(state.push),
        failed=bool(state.failed),
        behind=[lean_limits(base, MAX_LEAN, 2 * HALF_LENGTH)],
        poles=pole(base, float(state.angle), 2 * HALF_LENGTH, "#ffd166"),
        caption=f"score {float(state.score):.0f}",
        steps_per_second=1 / TIME_STEP,
    )
