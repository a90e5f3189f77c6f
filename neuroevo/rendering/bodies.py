"""Where the members of a generation are, at less than the cost of a scene for each."""

import math
from functools import cached_property, lru_cache

from neuroevo.rendering.body_model import BodyModel, fit_body_model
from neuroevo.rendering.flat import FlatShape
from neuroevo.rendering.generation import Generation
from neuroevo.rendering.stage import Reference, Stage, bounds_of

ALL_SHAPES = 400  # for all members together; each keeps its largest
FOREIGN_SHAPES = 4  # of other scenery, from which a member counts as being somewhere else
FEW = 8  # members, whose scenes are simply drawn

EXAMPLE_STEPS, EXAMPLES_PER_STEP = 10, 6
TOLERANCE = 1e-4  # of the scene's longer side

SCENES_PER_FRAME = 32  # with more members, each is drawn every few frames and moved in between
MAX_TWEEN_SECONDS = 0.4
MAX_TWEEN_TRAVEL = 0.2  # of the scene's longer side
MAX_TWEEN_TURN = 0.8  # radians, roughly

Motion = list[tuple[FlatShape, list[tuple[float, float]]]]


class Bodies:
    """By a `BodyModel`, which every frame checks on one member, or else from fewer scenes."""

    def __init__(self, generation: Generation, stage: Stage) -> None:
        self._generation, self._stage = generation, stage
        first = generation.scene(generation.leader, 0)
        self._side, self._pace = max(first.size), first.steps_per_second
        self._most_shapes = max(2, ALL_SHAPES // len(generation))
        self._reference = lru_cache(16)(self._read_reference)
        self._exact = lru_cache(4 * len(generation))(self._read_body)
        self._motion = lru_cache(2 * len(generation))(self._read_motion)

    def at(self, step: int, stride: int) -> list[list[FlatShape]]:
        """Each member's shapes. `stride` is the steps from one frame to the next."""
        running = self._generation.running(step)
        if self._model:
            bodies = self._model.bodies(self._generation.recording.numbers(step))
            checked = running[step // stride % len(running)]
            has_ended = self._generation.ends[checked] == step  # and may look crashed
            if has_ended or self._model.agrees(bodies[checked], self._exact(checked, step)):
                return bodies
            self._model = None
        spacing = self._spacing(len(running), stride)
        return [self._moving(member, step, spacing) for member in range(len(self._generation))]

    @cached_property
    def _model(self) -> BodyModel | None:
        generation, numbers, bodies = self._generation, [], []
        if len(generation) <= FEW:
            return None
        # Equal ratios reach the early steps too, when most are still playing.
        for n in range(1, EXAMPLE_STEPS + 1):
            step = int(generation.steps ** (0.3 + 0.69 * n / EXAMPLE_STEPS))
            others, states = generation.running(step + 1), generation.recording.numbers(step)
            spacing = max(1, len(others) // EXAMPLES_PER_STEP)
            for member in others[n % spacing :: spacing]:
                numbers.append(states[member])
                bodies.append(self._exact(member, step))
        return fit_body_model(numbers, bodies, TOLERANCE * self._side)

    def _spacing(self, running: int, stride: int) -> int:
        """The steps between a member's exact positions."""
        wanted = 2 ** math.ceil(math.log2(stride * running / SCENES_PER_FRAME))
        spacing = int(min(wanted, MAX_TWEEN_SECONDS * self._pace))
        return spacing if spacing > stride else 1

    def _moving(self, member: int, step: int, spacing: int) -> list[FlatShape]:
        end, before = self._generation.ends[member], step - step % spacing
        after = min(before + spacing, end)
        if before < step < after and (motion := self._motion(member, before, after)):
            share = (step - before) / (after - before)
            return [
                (*head, *[start + share * change for start, change in lengths])
                for head, lengths in motion
            ]
        return self._exact(member, min(step, end))

    def _read_motion(self, member: int, before: int, after: int) -> Motion | None:
        """Nothing, where a straight move would mislead."""
        first, last = self._exact(member, before), self._exact(member, after)
        if len(first) != len(last) or not all(map(self._glides, first, last)):
            return None
        return [
            (one[:4], [(start, end - start) for start, end in zip(one[4:], two[4:], strict=True)])
            for one, two in zip(first, last, strict=True)
        ]

    def _glides(self, one: FlatShape, two: FlatShape) -> bool:
        if one[:4] != two[:4] or len(one) != len(two):
            return False
        left, top, right, bottom = bounds_of(one)
        first = 5 if one[0] == "line" else 4
        points = range(first, len(one) if one[0] in ("line", "polygon") else 6, 2)
        moves = [complex(two[n] - one[n], two[n + 1] - one[n + 1]) for n in points]
        turn = max(abs(move - moves[0]) for move in moves)
        reach = MAX_TWEEN_TURN * math.hypot(right - left, bottom - top)
        return abs(moves[0]) <= MAX_TWEEN_TRAVEL * self._side and turn <= reach

    def _read_reference(self, step: int) -> Reference:
        return Reference(self._generation.scene(self._generation.running(step)[0], step))

    def _read_body(self, member: int, step: int) -> list[FlatShape]:
        scene, stage = self._generation.scene(member, step), self._stage
        differing = self._reference(step).differing(scene)
        own = [shape for shape in differing if shape[:2] not in stage.scenery]
        if stage.shared and len(differing) - len(own) >= FOREIGN_SHAPES:
            return []
        own = own or stage.body(scene)
        if stage.shared and len(own) > self._most_shapes:
            kept = sorted(own, key=stage.prominence)[-self._most_shapes :]
            own = [shape for shape in own if shape in kept]
        return own
