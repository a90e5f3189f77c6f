"""Writes a network as a Python file that imports only the standard library."""

from neuroevo.subjects.python_export.file import write_python

__all__ = ["write_python"]
