"""How the layer stops."""


class RefusalError(Exception):
    """Plain Python's result cannot be given. The caller adds the author's line."""


class Jump(BaseException):
    """No episode goes on from here: all have met `return`, `break`, `continue` or `raise`."""
