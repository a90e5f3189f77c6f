"""What can go wrong in compiling."""

from neuroevo.errors import UserError


class FusionError(UserError):
    """The traced code does something that no kernel can. The message says what, and where."""


class TargetError(UserError):
    """This machine cannot build, load or launch a kernel."""


class KernelMismatchError(TargetError):
    """A compiled kernel disagrees with eager torch."""
