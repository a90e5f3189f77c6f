"""The pieces of HTML with which results show themselves in a notebook. Text stays text."""

import base64
import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo import text
from neuroevo.subjects.match_table import match_table, match_title

# Notebooks pass their output to MathJax, which would set what lies between two $ as a formula.
PLAIN = "tex2jax_ignore mathjax_ignore"
MAX_ROWS = 20
MAX_POINTS = 200
COLORS = ("#56b4e9", "#999999", "#e69f00")  # which show on a light theme and a dark one
LEFT, TOP, WIDTH, HEIGHT = 70, 10, 360, 130  # of a chart's plotting area


def block(*pieces: str) -> str:
    return f'<div class="{PLAIN}">{"".join(pieces)}</div>'


def line(words: str, strong: bool = False) -> str:
    escaped = html.escape(words)
    return f"<p><b>{escaped}</b></p>" if strong else f"<p>{escaped}</p>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows[:MAX_ROWS])
    more = line(f"and {len(rows) - MAX_ROWS:,} more") if len(rows) > MAX_ROWS else ""
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{more}"


def scores(summary: Mapping[str, Any]) -> str:
    """`summary` has the form of `eval --json`."""
    if "sides" in summary:
        return line(match_title(summary), strong=True) + table(*match_table(summary))
    named = {"fitness": summary["fitness"], **summary["metrics"]}
    if summary["episodes"] == 1:  # as for a plain function, where there is no spread to show
        return line(", ".join(f"{name} {text.score(stats)}" for name, stats in named.items()))
    header = text.plural(summary["episodes"], "unseen episode"), "mean ± 95%", "min", "max"
    rows = [
        [name, text.score(stats), text.number(stats.get("min")), text.number(stats.get("max"))]
        for name, stats in named.items()
    ]
    return table(header, rows)


def curves(series: Mapping[str, Sequence[float]], axis: str) -> str:
    """Values against their place, from 1. Nothing, if there is no line to draw."""
    length = max(map(len, series.values()), default=0)
    places = sorted({*range(0, length, 1 + length // MAX_POINTS), length - 1})
    points = {
        name: [(n, values[n]) for n in places if 0 <= n < len(values) and math.isfinite(values[n])]
        for name, values in series.items()
    }
    heights = [value for own in points.values() for _, value in own]
    if length < 2 or not heights:
        return ""
    low, high, right, bottom = min(heights), max(heights), LEFT + WIDTH, TOP + HEIGHT
    across, up = WIDTH / (length - 1), HEIGHT / ((high - low) or 1)
    marks = [
        f'<path d="M{LEFT} {TOP}V{bottom}H{right}" fill="none" stroke="#999999"/>',
        _label(LEFT - 6, TOP + 8, f"{high:.4g}", "end"),
        _label(LEFT - 6, bottom, f"{low:.4g}", "end"),
        _label(LEFT, bottom + 15, "1"),
        _label(right, bottom + 15, f"{axis} {length:,}", "end"),
    ]
    for place, ((name, own), color) in enumerate(zip(points.items(), COLORS, strict=False)):
        path = " ".join(f"{LEFT + n * across:.1f},{bottom - (y - low) * up:.1f}" for n, y in own)
        marks.append(f'<polyline points="{path}" fill="none" stroke="{color}" stroke-width="1.5"/>')
        marks.append(_label(right + 8, TOP + 10 + 16 * place, name, color=color))
    size = f'width="{right + 80}" height="{bottom + 20}"'
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(marks)}</svg>'
    # As an image, since viewers of notebooks strip an <svg> that is inline.
    return image(drawing.encode(), "image/svg+xml", f"{', '.join(series)} by {axis}")


def image(content: bytes, kind: str, description: str) -> str:
    source = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{html.escape(description)}" src="{source}" style="max-width:100%">'


def _label(x: int, y: int, words: str, anchor: str = "start", color: str = "#888888") -> str:
    style = f'text-anchor="{anchor}" fill="{color}" font-size="12" font-family="sans-serif"'
    return f'<text x="{x}" y="{y}" {style}>{html.escape(words)}</text>'


def _row(tag: str, cells: Sequence[str]) -> str:
    left = 'style="text-align:left;padding-right:1em"'
    return (
        f"<tr>{''.join(f'<{tag} {left}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
    )
