"""The pieces of HTML with which results show themselves in a notebook. Text stays text."""

import base64
import html
from collections.abc import Iterable, Sequence

# Notebooks pass their output to MathJax, which would set what lies between two $ as a formula.
PLAIN = "tex2jax_ignore mathjax_ignore"


def block(*pieces: str) -> str:
    return f'<div class="{PLAIN}">{"".join(pieces)}</div>'


def line(words: str, strong: bool = False) -> str:
    escaped = html.escape(words)
    return f"<p><b>{escaped}</b></p>" if strong else f"<p>{escaped}</p>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = f"<thead>{_row('th', header)}</thead>" if header else ""
    return f"<table>{head}<tbody>{''.join(_row('td', row) for row in rows)}</tbody></table>"


def image(content: bytes, kind: str, description: str) -> str:
    source = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{html.escape(description)}" style="max-width:100%">'


def _row(tag: str, cells: Sequence[str]) -> str:
    left = 'style="text-align:left"'
    return f"<tr>{''.join(f'<{tag} {left}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"
