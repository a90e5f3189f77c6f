"""The rows and remarks about a sweep that the terminal and the report both show."""

from collections.abc import Sequence
from statistics import fmean

from neuroevo import text
from neuroevo.store.nesting import without_role
from neuroevo.subjects.differences import RULES, changes_of, differing, is_of_budget, is_of_world
from neuroevo.subjects.standings import (
    FITNESS,
    Job,
    how_to_rank,
    how_worlds_differ,
    leader,
    ranked,
    rewarded_alike,
)
from neuroevo.sweeps.comparison import Setting, compare_settings
from neuroevo.sweeps.generations import Crosstable

JOB_HEADER = "run", "generations", "seconds", "validation", "test fitness"
SETTING_HEADER = "setting", "seeds", "validation", "test", "95% interval", "verdict"


def job_row(job: Job) -> list[str]:
    status = job.status
    return [
        job.name,
        f"{status['generation']:,}",
        f"{status['seconds']:.1f}",
        text.number(job.score["validation"]),
        text.score(job.test["fitness"]),
    ]


def tournament_table(finished: Sequence[Job]) -> tuple[list[str], list[list[str]]]:
    """A header, and each champion's win rate on the test episodes against each, by number."""
    played = [(job.name, job.tournament) for job in finished if job.tournament]
    met = {name for _, result in played for name in result["against"]}
    columns = {name: str(place) for place, (name, _) in enumerate(played, 1) if name in met}
    rows = [
        [
            f"{place}. {name}",
            *(_percent(result["against"].get(other)) for other in columns),
            _percent(result["test"]["mean"]),
        ]
        for place, (name, result) in enumerate(played, 1)
    ]
    return ["win rate against", *columns.values(), "all"], rows


def generations_table(table: Crosstable) -> tuple[list[str], list[list[str]]]:
    rows = zip(table.names, table.fitness.tolist(), strict=True)
    header = [f"{table.role or 'generation'} against", *table.names]
    return header, [[name, *(text.number(float(f"{x:.3g}")) for x in row)] for name, row in rows]


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def setting_row(setting: Setting) -> list[str]:
    interval = " to ".join(map(text.number, setting.interval or ())) or "-"
    validation = None if setting.jobs[0].criterion.obstacle else setting.validation
    scores = text.number(validation), text.number(setting.mean)
    return [setting.label, str(len(setting.jobs)), *scores, interval, setting.verdict]


def metrics_table(settings: Sequence[Setting]) -> tuple[list[str], list[list[str]]]:
    """A header, and each setting's mean of the world's metrics on the test episodes."""
    names = list(dict.fromkeys(name for s in settings for name in s.jobs[0].test["metrics"]))

    def mean(setting: Setting, name: str) -> str:
        means = (job.test["metrics"].get(name, {}).get("mean") for job in setting.jobs)
        known = [value for value in means if value is not None]
        return text.number(fmean(known) if known else None)

    return ["setting", *names], [[s.label, *(mean(s, name) for name in names)] for s in settings]


def choice_of_run(jobs: Sequence[Job]) -> list[str]:
    """Which run stands for the sweep, and how little that may mean."""
    first, settings = leader(jobs), compare_settings(jobs)
    by = first.criterion
    most = "highest" if by.sign > 0 else "lowest"
    on = "test" if by.obstacle else "validation"
    lead = f"The best {first.role} champion is in" if first.role else "The sweep stands for"
    sentences = [
        f"{lead} {first.name}, the run with the {most} {on} {by.name} "
        f"({text.number(first.validation)})."
    ]
    if tied := sum(job.merit == first.merit for job in ranked(jobs)[1:]):
        sentences.append(f"It is tied with {text.plural(tied, 'other run')}, and listed first.")
    others = [setting for setting in settings if first not in setting.jobs]
    proven = all(one.verdict == "worse" and one.group == settings[0].group for one in others)
    if len(settings) > 1 and not proven:
        sentences.append("Its setting is not shown to be better than all the others.")
    return sentences


def caveats(jobs: Sequence[Job]) -> list[str]:
    """What a reader of the comparison should know."""
    if jobs[0].awaits_tournament:
        return ["The champions have yet to play each other. `neuroevo report` has them do so."]
    sentences = _criterion_caveats(jobs)
    if role := jobs[0].role:
        sentences.append(f"Scores are those of the role {role}.")
    if left_out := sum(not job.is_scored for job in jobs):
        sentences.append(
            f"Left out of the comparison, unfinished or with no finite score: {left_out} of "
            f"{len(jobs)} runs."
        )
    return sentences + unlikeness(jobs)


def unlikeness(jobs: Sequence[Job]) -> list[str]:
    """Why the runs' scores are not like for like. Nothing, if they are."""
    finished, sentences = ranked(jobs), []
    if not rewarded_alike(jobs):
        worlds = f"The runs were scored in {how_worlds_differ(jobs)}"
        sentences.append(
            f"{worlds}, so an easier or better paid world may be what wins."
            if jobs[0].by
            else f"{worlds}, so their scores are not like for like, and the sweep has no winner. "
            f"For one, {how_to_rank(jobs)}."
        )
    elif len({RULES in job.settings for job in finished}) > 1:
        sentences.append("Some runs hold no record of the world's code, which may have changed.")
    departed = list(dict.fromkeys(key for job in finished for key in job.departures))
    if uneven := [key for key in departed if not is_of_world(key)]:
        sentences.append(
            f"The runs are not like for like: they differ in {', '.join(uneven)}, which the sweep "
            "did not vary that way. A verdict holds only among runs that agree in that. "
            "To even them out, resume the sweep with one value for all."
        )
    if _budgets_differ(finished):
        spans = (
            _span([job.status[total] for job in finished]) for total in ("generation", "steps")
        )
        sentences.append(
            "The runs had different budgets: {} generations, and {} steps.".format(*spans)
        )
    changed = dict.fromkeys(key for job in finished for key in changes_of(job.status))
    if midway := [key for key in changed if not is_of_budget(key)]:
        sentences.append(f"Changed part of the way through training: {', '.join(midway)}.")
    if "validation.episodes" in differing(job.settings for job in finished):
        sentences.append("The runs were scored on different numbers of episodes.")
    return sentences


def _criterion_caveats(jobs: Sequence[Job]) -> list[str]:
    if any(job.tournament for job in jobs):
        return [
            "Scores are win rates in a tournament among the champions, where a draw counts half. "
            "A run's own fitness is against its own past or opponents, and ranks nothing."
        ]
    if not (by := jobs[0].by):
        return []
    sentences = [f"Scores are {by.name}, where {'higher' if by.sign > 0 else 'lower'} is better."]
    if by.obstacle:
        sentences.append(
            "The leader was chosen on the test episodes, which flatters its test score, since "
            f"the validation episodes could not be played: {by.obstacle}"
        )
    partial = (job.is_scored and job.held_out["n"] < job.test["episodes"] for job in jobs)
    if by.name != FITNESS and any(partial):
        sentences.append(f"{by.name} is not defined in every episode. Means leave those out.")
    return sentences


def _budgets_differ(finished: Sequence[Job]) -> bool:
    """Whether the runs were not all stopped by one limit on the same amount of work."""
    limits = {job.status["stopped_by"] for job in finished}
    keys = set(map(without_role, differing(job.settings for job in finished)))
    if len(limits) > 1 or limits == {"stop.fitness"}:
        return len({job.status["generation"] for job in finished}) > 1
    work = {"search.population", "episodes"} if limits == {"stop.generations"} else set()
    return bool(keys & (limits | work))


def _span(totals: Sequence[int]) -> str:
    return " to ".join(dict.fromkeys(f"{total:,}" for total in (min(totals), max(totals))))
