"""What can go wrong in compiling."""


class FusionError(Exception):
    """The traced code does something that no kernel can. The message says what, and where."""


class KernelMismatchError(RuntimeError):
    """A compiled kernel disagrees with eager torch."""
