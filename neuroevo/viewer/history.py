"""How far a run has got, read from its folder while it may still be training."""

import csv
import math
from typing import Any

from neuroevo.errors import UserError
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.logs import count_champions

CURVES = {"fitness_mean": "mean", "fitness_best": "best", "fitness_validation": "validation"}
MAX_POINTS = 400


def read_history(folder: RunFolder) -> dict[str, Any]:
    """`saved` changes whenever the run writes its champion again."""
    return {
        "generations": _generations(folder),
        "state": folder.read_status().get("state"),
        "saved": folder.best.stat().st_mtime if folder.best.exists() else None,
        "curves": _curves(folder),
    }


def _generations(folder: RunFolder) -> int:
    try:
        return max(0, count_champions(folder.champions))
    except (FileNotFoundError, UserError):  # the champion plays without that file
        return 0


def _curves(folder: RunFolder) -> dict[str, list[float | None]]:
    text = folder.metrics.read_text("utf-8-sig", "replace") if folder.metrics.exists() else ""
    header, *lines = text.splitlines() or [""]
    if folder.read_status().get("state") == "running" and not text.endswith("\n"):
        lines = lines[:-1]  # half written
    sample = lines[:-1][:: max(1, math.ceil(len(lines) / MAX_POINTS))] + lines[-1:]
    rows = [row for row in csv.DictReader([header, *sample]) if _number(row.get("generation"))]
    columns = {"generation": "generation"} | CURVES
    return {name: [_number(row.get(column)) for row in rows] for column, name in columns.items()}


def _number(cell: str | None) -> float | None:
    try:
        value = float(cell or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None
