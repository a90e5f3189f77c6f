"""Arguments that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from neuroevo.errors import UserError

SEATS = "role", "against", "side"  # the options that say who plays where


def whole_number(text: str) -> int:
    """Also written as 1e3."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise ArgumentTypeError(f"must be a whole number, not {text}")


def add_subject(parser: ArgumentParser, several: bool = False) -> None:
    """Subjects and overrides may come in any order, so both go into `words`."""
    parser.add_argument(
        "words",
        nargs="+" if several else 1,
        metavar="SUBJECT",
        help="a run's or a sweep's folder, RUN@N for a generation, a .pt file, champion:NAME or "
        "baseline:NAME",
    )
    parser.add_argument(
        "words",
        nargs="*",
        action="extend",
        default=[],
        metavar="key=value",
        help="overrides of env.*, policy.*, device and engine",
    )
    parser.add_argument(
        "--generation",
        type=whole_number,
        metavar="N",
        help="take that generation's best genome in place of the run's champion",
    )
    add_role(parser)
    add_by(parser)


def add_role(parser: ArgumentParser) -> None:
    parser.add_argument("--role", metavar="NAME", help="in a world with roles, the one to take")


def add_opponent(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--against",
        metavar="SUBJECT",
        help="who plays the other side: any subject, or FILE.py:Class for a scripted policy",
    )
    parser.add_argument(
        "--side", metavar="NAME", help="the side to play: its name, or a number from 0"
    )


def add_by(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--by",
        metavar="METRIC",
        help="what ranks a sweep's runs: fitness or one of the world's metrics, with a minus in "
        "front where lower is better",
    )
    parse = parser.parse_intermixed_args
    parser.parse_intermixed_args = lambda words: parse(_attach_by(words))  # type: ignore


def _attach_by(words: list[str]) -> list[str]:
    """argparse would take the `-steps` of `--by -steps` for an option."""
    attached: list[str] = []
    for word in words:
        if attached[-1:] == ["--by"] and not word.startswith("--"):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=whole_number, metavar="S", help="picks another set of test episodes"
    )


def add_scoring(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--episodes", type=whole_number, metavar="N", help="how many to play; by default 100"
    )
    add_seed(parser)
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def split_words(words: list[str]) -> tuple[list[str], list[str]]:
    """The subjects, and the overrides. A path that exists is a subject even with = in it."""
    overrides = [w for w in words if re.match(r"[+~]*[\w.]+=", w) and not Path(w).exists()]
    subjects = [word for word in words if word not in overrides]
    if not subjects:
        raise UserError("Name a run folder, a .pt file, champion:NAME or baseline:NAME.")
    return subjects, overrides


def one_subject(words: list[str]) -> tuple[str, list[str]]:
    (subject, *others), overrides = split_words(words)
    if others:
        raise UserError(f"This command takes one subject, and {others[0]} is not a key=value.")
    return subject, overrides


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were typed, so that defaults stay with the code that reads them."""
    return {
        name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None
    }
