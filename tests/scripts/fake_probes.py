"""Probes that measure nothing, for the benchmark's own tests."""

import os
import time


def constant(device, value):
    return lambda: {"value": value}


def raises(device):
    raise ValueError("a | b\nand more")


def crashes(device):
    return lambda: os._exit(7)


def lacks_a_peer(device):
    import no_such_peer  # noqa: F401


def hangs(device):
    return lambda: time.sleep(600)
