"""What `train` and `resume` print when they end."""

from collections.abc import Sequence
from typing import Any

from neuroevo import text
from neuroevo.runs.display import resume_command
from neuroevo.runs.results import Run, Sweep
from neuroevo.runs.shards import is_follower
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import FIXED_OPPONENTS, Job, has_ranking, read_jobs, rewarded_alike
from neuroevo.subjects.standings import ranked as best_first
from neuroevo.sweeps.comparison import compare_settings, conclusion
from neuroevo.sweeps.generations import Crosstable
from neuroevo.sweeps.tables import (
    JOB_HEADER,
    SETTING_HEADER,
    caveats,
    generations_table,
    job_row,
    metrics_table,
    setting_row,
    tournament_table,
)


def report(result: Run | Sweep) -> int:
    """Prints the scores and the commands to type next. Gives the exit status."""
    if is_follower():
        return 0
    out = text.console()
    runs = result.runs if isinstance(result, Sweep) else [result]
    failed = [run for run in runs if run.status["state"] != "finished"]
    ranked = [run for run in runs if run not in failed]
    jobs = read_jobs(RunFolder(result.path)) if isinstance(result, Sweep) else []
    has_winner = not jobs or has_ranking(jobs)
    if has_winner and jobs:
        merits = {job.name: job.merit for job in jobs}
        ranked.sort(key=lambda run: -merits[run.path.name])
    has_report = bool(jobs) or any("rating" in run.status["champion"]["score"] for run in ranked)
    out.print()
    if isinstance(result, Run):
        out.print(_describe(result))
    elif ranked:
        by_name = {job.name: job for job in jobs}
        text.print_table(out, JOB_HEADER, (job_row(by_name[run.path.name]) for run in ranked))
        out.print()
        print_comparison(jobs)
    for run in failed:
        out.print(f"{run.path.name} failed: {run.status['error']}", style="red")
    if failed:
        out.print(f"Once that is mended: {resume_command(result.path)}")
    if ranked:
        best = ranked[0].path
        for_the_best = [
            ("neuroevo", "watch", best),
            ("neuroevo", "eval", best, "--episodes", 1000),
            ("neuroevo", "replay", best, "-o", "champion.gif"),
            ("neuroevo", "export", best, "-o", "champion.pt"),
        ]
        out.print("\nNext:", style="bold")
        for words in (
            *([("neuroevo", "report", result.path)] if has_report else []),
            *(for_the_best if has_winner else []),
            ("tensorboard", "--logdir", result.path),
        ):
            out.print(f"  {text.command(*words)}")
    return 1 if failed else 0


def print_comparison(jobs: Sequence[Job]) -> None:
    out, settings = text.console(), compare_settings(jobs)
    if any(job.tournament for job in jobs):
        text.print_table(out, *tournament_table(best_first(jobs)))
        out.print()
    if any(setting.interval for setting in settings):
        text.print_table(out, SETTING_HEADER, map(setting_row, settings))
        out.print()
    if not rewarded_alike(jobs):
        text.print_table(out, *metrics_table(settings))
        out.print()
    for sentence in (*conclusion(settings), *caveats(jobs)):
        out.print(sentence)


def print_generations(tables: Sequence[Crosstable]) -> None:
    out = text.console()
    out.print(f"Each row's mean fitness, over {tables[0].episodes} unseen episodes\n")
    for table in tables:
        text.print_table(out, *generations_table(table))
        out.print()


def _describe(run: Run) -> str:
    status = run.status
    speed = status["steps"] / max(status["seconds"], 1e-3)
    lines = [
        f"Reached {status['stopped_by']} after {text.plural(status['generation'], 'generation')}: "
        f"{text.count(status['steps'])} steps in {status['seconds']:.1f} s "
        f"({text.count(speed)} steps/s)."
    ]
    for role, champion in (status.get("roles") or {None: status["champion"]}).items():
        score, title = champion["score"], f"The {role} champion" if role else "The champion"
        scores = {"fitness": score["test"]["fitness"], **score["test"]["metrics"]}
        episodes = text.plural(score["test"]["episodes"], "unseen episode")
        lines += [
            f"{title}, from generation {champion['generation']:,}, is in {run.path / 'best.pt'}",
            f"Its means over {episodes}{_company(score, role)}, with 95% intervals:",
            *(
                f"  {name:<{max(map(len, scores))}}  {text.score(stats)}"
                for name, stats in scores.items()
            ),
        ]
        if "rating" in score:
            lines.append(f"Its rating is {score['rating']:,.0f} on the Elo scale, from 0.")
    if status["non_finite"]:
        lines.append(f"{status['non_finite']:,} genomes had no finite fitness and ranked last.")
    return "\n".join(lines)


def _company(score: dict[str, Any], role: str | None) -> str:
    if score.get("against") == "itself":
        return " with the other champions" if role else " with copies of itself"
    if score.get("against") == FIXED_OPPONENTS:
        return f" against {FIXED_OPPONENTS}"
    return f" against the best of {score['against']}" if "against" in score else ""
