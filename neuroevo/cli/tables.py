"""The tables that `eval` prints."""

from torch import Tensor

from neuroevo import text
from neuroevo.config.schema import flatten, plain
from neuroevo.evaluation import Evaluation, statistics


def print_evaluations(evaluations: list[Evaluation]) -> None:
    if len(evaluations) == 1:
        _print_one(evaluations[0])
    else:
        _print_several(evaluations)


def _print_one(evaluation: Evaluation) -> None:
    out, subject = text.console(), evaluation.subject
    episodes = len(evaluation.fitness)
    out.print(f"{subject.label} in {subject.names['env']}, over {episodes:,} unseen episodes\n")
    spread, rows = ("sd", "median", "min", "max"), []
    for name, values in _scores(evaluation).items():
        stats = statistics(values)
        numbers = [text.number(stats[key]) for key in (*spread, "n")]
        rows.append([name, text.mean_with_margin(stats), *numbers])
    text.print_table(out, ["", "mean ± 95%", *spread, "n"], rows)


def _print_several(evaluations: list[Evaluation]) -> None:
    out, (first, *others) = text.console(), evaluations
    scores = [_scores(evaluation) for evaluation in evaluations]
    names = [name for name in scores[0] if all(name in one for one in scores)]

    def row(label: str, values: dict[str, Tensor]) -> list[str]:
        return [label, *(text.mean_with_margin(statistics(values[name])) for name in names)]

    rows = [row(one.subject.label, _scores(one)) for one in evaluations]
    for other, values in zip(others, scores[1:], strict=True):
        gains = {name: values[name] - scores[0][name] for name in names}
        rows.append(row(f"{other.subject.label} minus the first", gains))
    out.print(f"Means ± 95% over the same {len(first.fitness):,} unseen episodes\n")
    text.print_table(out, ["", *names], rows)
    for other in others:
        ours, theirs = _world_settings(first), _world_settings(other)
        if differing := [
            f"{key}={value}" for key, value in theirs.items() if ours.get(key) != value
        ]:
            out.print(f"Unlike the first, {other.subject.label} played with {', '.join(differing)}")


def _scores(evaluation: Evaluation) -> dict[str, Tensor]:
    return {"fitness": evaluation.fitness, **evaluation.metrics}


def _world_settings(evaluation: Evaluation) -> dict[str, object]:
    subject = evaluation.subject
    return {"env": subject.names["env"], **flatten(plain(subject.world.for_evaluation()), "env.")}
