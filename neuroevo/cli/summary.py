"""What `train` and `resume` print when they end."""

import math
from collections.abc import Sequence

from neuroevo import text
from neuroevo.api import Sweep
from neuroevo.runs.jobs import Run


def report(result: Run | Sweep, reminders: Sequence[str]) -> int:
    """Prints the scores and the commands to type next. Gives the exit status."""
    out = text.console()
    runs = result.runs if isinstance(result, Sweep) else [result]
    failed = [run for run in runs if run.status["state"] != "finished"]
    ranked = sorted((run for run in runs if run not in failed), key=_validation, reverse=True)
    out.print()
    if isinstance(result, Run):
        out.print(_describe(result))
    elif ranked:
        header = "run", "generations", "seconds", "validation", "test fitness"
        text.print_table(out, header, map(_row, ranked))
    for run in failed:
        out.print(f"{run.path.name} failed: {run.status['error']}", style="red")
    if ranked:
        best = ranked[0].path
        out.print("\nNext:", style="bold")
        for words in (
            ("neuroevo", "watch", best, *reminders),
            ("neuroevo", "eval", best, *reminders, "--episodes", 1000),
            ("neuroevo", "replay", best, *reminders, "-o", "champion.gif"),
            ("neuroevo", "export", best, *reminders, "-o", "champion.pt"),
            ("tensorboard", "--logdir", result.path),
        ):
            out.print(f"  {text.command(*words)}")
    return 1 if failed else 0


def _describe(run: Run) -> str:
    status, champion = run.status, run.status["champion"]
    test, speed = champion["score"]["test"], status["steps"] / max(status["seconds"], 1e-3)
    scores = {"fitness": test["fitness"], **test["metrics"]}
    lines = [
        f"Reached {status['stopped_by']} after {text.plural(status['generation'], 'generation')}: "
        f"{text.count(status['steps'])} steps in {status['seconds']:.1f} s "
        f"({text.count(speed)} steps/s).",
        f"The champion, from generation {champion['generation']:,}, is in {run.path / 'best.pt'}",
        f"Its means over {text.plural(test['episodes'], 'unseen episode')}, with 95% intervals:",
        *(
            f"  {name:<{max(map(len, scores))}}  {text.score(stats)}"
            for name, stats in scores.items()
        ),
    ]
    if status["non_finite"]:
        lines.append(f"{status['non_finite']:,} genomes had no finite fitness and ranked last.")
    return "\n".join(lines)


def _validation(run: Run) -> float:
    score = run.status["champion"]["score"]["validation"]
    return -math.inf if score is None else score


def _row(run: Run) -> list[str]:
    status = run.status
    return [
        run.path.name,
        f"{status['generation']:,}",
        f"{status['seconds']:.1f}",
        text.number(_validation(run)),
        text.score(status["champion"]["score"]["test"]["fitness"]),
    ]
