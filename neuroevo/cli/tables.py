"""The tables that `eval` and `ablate` print."""

from typing import Any

from neuroevo import text
from neuroevo.analysis.ablation import Ablation
from neuroevo.analysis.saturation import MOSTLY
from neuroevo.intervals import differs_from_zero, statistics
from neuroevo.subjects.evaluation import Evaluation, unlike_worlds
from neuroevo.subjects.lineup import Lineup
from neuroevo.subjects.match_table import match_table, match_title
from neuroevo.subjects.matches import Match

BAR_LENGTH = 12
METRICS_BESIDE_ABLATION = 3
STAR_NOTE = "* The 95% interval of the paired differences leaves out 0."


def print_evaluation(evaluation: Evaluation) -> None:
    out, subject = text.console(), evaluation.subject
    episodes = text.plural(len(evaluation.fitness), "unseen episode")
    out.print(f"{subject.label} in {subject.names['env']}{_seat(evaluation)}, over {episodes}\n")
    spread, rows = ("sd", "median", "min", "max", "n"), []
    others = {f"fitness of {role}": own for role, own in evaluation.roles.items()}
    others.pop(f"fitness of {subject.role}", None)
    for name, values in ({"fitness": evaluation.fitness} | others | evaluation.metrics).items():
        stats = statistics(values)
        rows.append([name, text.score(stats), *(text.number(stats[key]) for key in spread)])
    text.print_table(out, ["", "mean ± 95%", *spread], rows)


def print_comparison(evaluations: list[Evaluation]) -> None:
    """A difference counts the episodes in which both subjects have the score."""
    out, (first, *others), rows = text.console(), evaluations, []
    unlike = {one: unlike_worlds([first.subject, one.subject]) for one in others}
    for name in dict.fromkeys(name for one in evaluations for name in one.scores):
        for place, one in enumerate(one for one in evaluations if name in one.scores):
            stats, difference = statistics(one.scores[name]), ["", ""]
            if one is not first and name in first.scores:
                difference = _difference(statistics(one.scores[name] - first.scores[name]))
                if unlike[one]:  # a higher fitness may only be higher pay
                    difference[1] = "?" if name == "fitness" else f"{difference[1]}?"
            numbers = text.score(stats), text.number(stats["median"]), text.number(stats["n"])
            rows.append(["" if place else name, one.subject.label, *numbers, *difference])
    episodes = text.plural(len(first.fitness), "unseen episode")
    if any(unlike.values()):
        out.print(f"Over {episodes}, each subject in its own world\n")
    else:
        out.print(f"Over the same {episodes}{_seat(evaluations[-1])}\n")
    text.print_table(
        out, ["", "", "mean ± 95%", "median", "n", "minus the first", ""], rows, labels=2
    )
    out.print(f"\n{STAR_NOTE}")
    for sentences in unlike.values():
        for sentence in sentences:
            out.print(f"? {sentence}")


def print_matches(matches: list[Match]) -> None:
    out = text.console()
    for match in matches:
        summary = match.summary()
        out.print(f"{match_title(summary)}\n")
        text.print_table(out, *match_table(summary))
        out.print()
    swapped = any(match.subject.role and len(match.sides) > 1 for match in matches)
    rule = "gets more in a role than the other does in it" if swapped else "has the higher fitness"
    out.print(f"A game goes to whoever {rule}. Intervals are 95%.")


def _seat(evaluation: Evaluation) -> str:
    lineup = Lineup(evaluation.subject)
    if lineup.seat is None:
        return ""
    against = f" against {evaluation.opponent}" if evaluation.opponent else ""
    if evaluation.subject.every_side:
        return f", on each side{against}"
    return f", as {lineup.seats[lineup.seat].side}{against}"


def print_ablation(ablation: Ablation) -> None:
    out, intact = text.console(), ablation.intact
    shown = list(intact.scores)[: 1 + METRICS_BESIDE_ABLATION]
    changes = {name: ablation.change(name) for name in ablation.by_harm()}
    greatest = max(abs(change["mean"] or 0) for change in changes.values()) or 1

    def scores(evaluation: Evaluation) -> list[str]:
        return [text.score(statistics(evaluation.scores[name])) for name in shown]

    rows = [["(nothing)", "", "", "", *scores(intact)]]
    for name, change in changes.items():
        loss = -(change["mean"] or 0)
        bar = ("█" if loss > 0 else "+") * round(BAR_LENGTH * abs(loss) / greatest)
        rows.append([name, bar, *_difference(change), *scores(ablation.without[name])])
    episodes = text.plural(len(intact.fitness), "unseen episode")
    held = f"with inputs held at {ablation.fill}{_seat(intact)}"
    out.print(f"{intact.subject.label} {held}, over {episodes}\n")
    text.print_table(out, ["without", "loss", "fitness change", "", *shown], rows, labels=2)
    out.print(f"\n{STAR_NOTE}")
    if ablation.saturated is not None:
        count = text.plural(len(ablation.saturated), "hidden unit")
        out.print(f"\nSaturated for {MOSTLY:.0%} of the time or more: {count}")
        for unit in ablation.saturated:
            out.print(
                f"  layer {unit.layer} unit {unit.unit}: high {unit.high:.0%}, low {unit.low:.0%}"
            )


def _difference(stats: dict[str, Any]) -> list[str]:
    return [text.difference(stats), "*" if differs_from_zero(stats) else ""]
