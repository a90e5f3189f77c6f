"""The picture of a cart and its pole."""

from envs_torch.cart_drawing import cart_scene, hinge, pole, tip
from envs_torch.scene import Disc, Scene, Trail
from envs_torch.swingup.state import MAX_FORCE, POLE_LENGTH, TIME_STEP, TRACK_END, SwingUpState


def draw(state: SwingUpState) -> Scene:
    position, lean = float(state.position), -float(state.angle)
    base = hinge(position)
    return cart_scene(
        position,
        push=float(state.force) / MAX_FORCE,
        failed=abs(position) > TRACK_END,
        behind=[
            Disc(tip(hinge(0), 0, POLE_LENGTH), 0.08, color="#3ecf8e44"),
            Trail("tip", tip(base, lean, POLE_LENGTH), 0.014, color="#ffd16655", overlay="trail"),
        ],
        poles=pole(base, lean, POLE_LENGTH, "#ffd166"),
        caption=f"score {float(state.score):.0f}",
        steps_per_second=1 / TIME_STEP,
    )
