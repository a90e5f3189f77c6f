"""An ablation as a bar chart."""

import io
import math
from pathlib import Path

from matplotlib.figure import Figure

from neuroevo import text
from neuroevo.analysis.ablation import Ablation
from neuroevo.errors import UserError
from neuroevo.intervals import differs_from_zero, margin
from neuroevo.storage import write_atomically

LOSS, GAIN, UNCLEAR = "#d1495b", "#2a9d8f", "#b8bec7"


def chart_format(path: Path) -> str:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"Cannot draw {path}: its name must end in .png, .svg or .pdf.")
    return path.suffix.lower()[1:]


def write_chart(ablation: Ablation, path: Path) -> None:
    names = ablation.by_harm()
    changes = [ablation.change(name) for name in names]
    means = [math.nan if change["mean"] is None else change["mean"] for change in changes]
    colors = [
        (LOSS if change["mean"] < 0 else GAIN) if differs_from_zero(change) else UNCLEAR
        for change in changes
    ]
    figure = Figure(figsize=(7, 1.5 + 0.28 * len(names)), dpi=130, layout="constrained")
    axes, places = figure.subplots(), range(len(names))
    axes.barh(places, means, xerr=[margin(change) or 0 for change in changes], color=colors)
    axes.set_yticks(places, names, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    intact = ablation.intact.summary()
    axes.set_xlabel(
        f"Change in fitness from {text.number(intact['fitness']['mean'])}, with 95% intervals "
        f"over {intact['episodes']:,} episodes"
    )
    title = f"{ablation.intact.subject.label}: inputs held at {ablation.fill}"
    axes.set_title(title, loc="left", parse_math=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=chart_format(path))
    write_atomically(path, buffer.getvalue())
