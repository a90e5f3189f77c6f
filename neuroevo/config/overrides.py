"""Reads `key=value` arguments in Hydra's grammar, with paths taken as they are typed."""

import itertools
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString, RangeSweep
from hydra.errors import HydraException

from neuroevo.errors import UserError

MAX_JOBS = 10_000
DECIMAL_COMMA = re.compile(r"(^|,)-?\d+,0\d")
GRAMMAR = re.compile(r"""\s*([\[{'"]|\w+\(.*\)\s*$)""")  # a list, dict, quotation or function


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The value of each dotted key."""
    choices = _choices(arguments, sweeping=False)
    for key, values in choices.items():
        if len(values) != 1:
            raise UserError(
                f"{key} has {len(values)} values. Sweep them with `train -m`, write a list as "
                f"{key}=[a,b], or write a decimal with a point."
            )
    return {key: values[0] for key, values in choices.items()}


def parse_sweep(arguments: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """The overrides of each job, and the keys in which jobs differ."""
    choices = _choices(arguments, sweeping=True)
    combinations = list(itertools.islice(itertools.product(*choices.values()), MAX_JOBS + 1))
    if not 1 <= len(combinations) <= MAX_JOBS:
        sizes = ", ".join(f"{key}: {len(values)}" for key, values in choices.items())
        raise UserError(f"A sweep has from 1 to {MAX_JOBS} jobs. Values per key: {sizes}.")
    jobs = [dict(zip(choices, values, strict=True)) for values in combinations]
    return jobs, [key for key, values in choices.items() if len(values) > 1]


def is_sweep(argument: str) -> bool:
    """Whether it gives several values, listed or as an interval."""
    try:
        return _parser().parse_override(argument).is_sweep_override()
    except HydraException:
        return False


def _choices(arguments: Sequence[str], sweeping: bool) -> dict[str, list[Any]]:
    choices = {}
    for argument in arguments:
        # Every valid key exists already, so Hydra's + and ++ change nothing.
        key, equals, text = argument.lstrip("+").partition("=")
        if not equals or not re.fullmatch(r"[\w./-]+", key):
            raise UserError(f"{argument} is not an override. Write key=value, as in seed=1.")
        if re.match(r"hydra[./]", key):
            raise UserError(f"{key} belongs to a sweep. Use it with `train -m` or `resume SWEEP`.")
        if key in ("out", "init") and text != "null" and not text.startswith(("'", '"')):
            choices[key] = text.split(",") if sweeping and key == "init" else [text]
        else:
            choices[key] = _values(key, text)
    return choices


def _values(key: str, text: str) -> list[Any]:
    if DECIMAL_COMMA.search(text):
        raise UserError(f"{key}={text} looks like a decimal comma. Write decimals with a point.")
    try:
        override = _parser().parse_override(f"key={text}")
    except HydraException as error:
        if GRAMMAR.match(text):
            cause = str(error).splitlines()[0]
            raise UserError(f"Cannot read {key}={text}: {cause}") from error
        return list(text.split(","))  # the grammar has no accents, and no = inside a value
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise UserError(
            f"{key}={text} does not list its values. Write them as {key}=a,b,c, or search the "
            "interval with `train -m hydra/sweeper=optuna`."
        )
    return _swept_values(override)


def _swept_values(override: Override) -> list[Any]:
    values = list(itertools.islice(override.sweep_iterator(_unquote), MAX_JOBS + 1))
    sweep = override.value()
    if isinstance(sweep, RangeSweep):  # its float steps drift, and so can reach the end point
        values = [float(f"{v:.12g}") if isinstance(v, float) else v for v in values]
        values = [value for value in values if value != sweep.stop]
    return values


def _unquote(value: Any) -> Any:
    if isinstance(value, list):
        return [_unquote(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquote(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
