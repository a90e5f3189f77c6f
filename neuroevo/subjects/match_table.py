"""A match's summary as the rows that a terminal and a notebook show."""

from collections.abc import Mapping
from typing import Any

from neuroevo import text


def match_title(summary: Mapping[str, Any]) -> str:
    sides, episodes = list(summary["sides"]), text.plural(summary["episodes"], "unseen episode")
    where = f"as {sides[0]}, over" if len(sides) == 1 else "on each side in turn, over the same"
    return f"{summary['subject']} against {summary['against']}, {where} {episodes}"


def match_table(summary: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, with a column for each side that the subject took."""
    columns = {f"as {side}": own for side, own in summary["sides"].items()}
    if len(columns) > 1:
        columns = {"all games": summary, **columns}
    parts = columns.values()
    rows = [
        [name, _share(summary, name), *(f"{one[name]:,}" for one in list(parts)[1:])]
        for name in summary["rates"]
    ]
    if counts := summary.get("by_episode"):
        record = "{wins:,} won, {draws:,} drawn, {losses:,} lost".format(**counts)
        rows.append(["episodes", record, *[""] * (len(parts) - 1)])
    rows.append(["lead", *(text.difference(one["lead"]) for one in parts)])
    for name in ("fitness", "opponent_fitness"):
        rows.append([name.replace("_", "'s "), *(text.score(one[name]) for one in parts)])
    for name in summary["metrics"]:
        rows.append([name, *(text.score(one["metrics"][name]) for one in parts)])
    return ["", *columns], rows


def _share(summary: Mapping[str, Any], name: str) -> str:
    rate = summary["rates"][name]
    low, high = rate["interval"]
    return f"{summary[name]:,} = {rate['mean']:.1%} ({low:.0%} to {high:.0%})"
