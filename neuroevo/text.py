"""Numbers, commands and tables as a terminal shows them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from neuroevo.intervals import margin, score_margin
from neuroevo.shell import command as command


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


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def score(stats: dict[str, Any]) -> str:
    """The mean, and half the width of its 95% interval."""
    return _with_margin(stats["mean"], score_margin(stats))


def difference(stats: dict[str, Any]) -> str:
    return ("+" if (stats["mean"] or 0) > 0 else "") + _with_margin(stats["mean"], margin(stats))


def print_table(
    out: Console, header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1
) -> None:
    """At its natural width, so that no name or number is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="left" if place < labels else "right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)


def _with_margin(mean: float | None, half_width: float | None) -> str:
    if half_width is None:
        return number(mean)
    return f"{number(mean)} ± {number(float(f'{half_width:.2g}'))}"
