"""Numbers, commands and tables as a terminal shows them."""

import math
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def console(stderr: bool = False, quiet: bool = False) -> Console:
    """It reads no markup, so names and paths stay text, and it never folds a line."""
    return Console(
        stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def count(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.0f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes}:{rest:02d}"
        if minutes < 60
        else f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
    )


def mean_with_margin(stats: dict[str, Any]) -> str:
    """The mean, and half the width of its 95% interval by the normal approximation."""
    if stats["n"] < 2:
        return number(stats["mean"])
    margin = 1.96 * stats["sd"] / math.sqrt(stats["n"])
    return f"{number(stats['mean'])} ± {number(float(f'{margin:.2g}'))}"


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def print_table(out: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """At its natural width, so that no name or number is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)
