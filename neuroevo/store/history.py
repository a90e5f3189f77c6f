"""Reads metrics.csv by column, also while its run is writing it."""

import csv
import math
from pathlib import Path

from neuroevo.errors import UserError
from neuroevo.store.folder import RunFolder

History = dict[str, list[float]]

COUNTS = ("generation", "steps", "non_finite")


def read_history(path: Path) -> History:
    if not path.exists():
        return {}
    content = path.read_text("utf-8-sig", "replace")
    header, *rows = [row for row in csv.reader(content.splitlines(True)) if row] or [[]]
    if rows and not content.endswith("\n") and not _is_finished(path):
        rows.pop()  # it is being written
    try:
        columns = zip(*rows, strict=True) if rows else [()] * len(header)
        pairs = zip(header, columns, strict=True)
        return {name: [_number(name, cell) for cell in cells] for name, cells in pairs}
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path} has a damaged row ({error}).") from error


def _is_finished(path: Path) -> bool:
    """Then the last line is whole, and an editor has dropped its ending."""
    return RunFolder(path.parent).read_status().get("state") == "finished"


def _number(column: str, cell: str) -> float:
    if not cell:
        return math.nan
    return round(float(cell)) if column in COUNTS else float(cell)
