"""The solver's tolerances and limits. They are Box2D's, and suit bodies of 0.1 to 10 m."""

import math

SLOP = 0.005  # the overlap that is left alone, so that a resting contact lasts
ANGULAR_SLOP = math.radians(2)  # the same, at a joint's limit
SKIN = 2 * SLOP  # around polygons and the ground
DEEP = 3 * SLOP  # an overlap beyond this is an error to mend

BAUMGARTE = 0.2  # the share of an overlap that one position iteration removes
MAX_CORRECTION = 0.2
MAX_ANGULAR_CORRECTION = math.radians(8)

MAX_TRANSLATION = 2.0  # in one step
MAX_ROTATION = math.pi / 2
BOUNCE_SPEED = 1.0  # slower impacts do not bounce
