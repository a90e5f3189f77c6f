"""How far a run has got, read from its folder while it may still be training."""

import csv
import math
from typing import Any

from neuroevo.runs.folder import RunFolder
from neuroevo.runs.logs import CHAMPIONS_HEADER

CURVES = {"fitness_mean": "mean", "fitness_best": "best", "fitness_validation": "validation"}
MAX_POINTS = 400


def read_history(folder: RunFolder) -> dict[str, Any]:
    """`saved` changes whenever the run writes its champion again."""
    return {
        "generations": _count_champions(folder),
        "state": folder.read_status().get("state"),
        "saved": folder.best.stat().st_mtime if folder.best.exists() else None,
        "curves": _curves(folder),
    }


def _count_champions(folder: RunFolder) -> int:
    size = folder.champions.stat().st_size if folder.champions.exists() else 0
    if size < CHAMPIONS_HEADER.size:
        return 0
    with folder.champions.open("rb") as file:
        *_, genes = CHAMPIONS_HEADER.unpack(file.read(CHAMPIONS_HEADER.size))
    return (size - CHAMPIONS_HEADER.size) // (4 * genes) if genes else 0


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
