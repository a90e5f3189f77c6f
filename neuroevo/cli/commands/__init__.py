"""A command is a module with a docstring, `add_arguments(parser)` and `run(arguments)`.

`--help` imports them all, so whatever imports torch is imported inside `run`.
"""
