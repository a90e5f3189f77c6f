"""Reads `key=value` arguments in Hydra's grammar, with paths taken as they are typed."""

import itertools
import math
import os
import re
import reprlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString, RangeSweep
from hydra.errors import HydraException

from envs_torch.settings import expand
from neuroevo.errors import UserError

MAX_JOBS = 10_000
KEY = re.compile(r"[\w/-]+(\.[\w/-]+)*")
WORD = re.compile(r"[\w.+-]+")
GRAMMAR = re.compile(r"""\s*([\[{'"]|\w+\(.*\)\s*$)""")  # a list, dict, quotation or function
FLAT_LIST = re.compile(r"""\[[^][{}'"]*\]""")
DECIMAL_COMMA = re.compile(r"(^|[,(\[])-?\d+,0\d+($|[,)\]])")
FRACTION_OR_PAIR = re.compile(r"-?0,\d+")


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
    for key, values in choices.items():
        _refuse_repeats(key, values)
    jobs = [dict(zip(choices, values, strict=True)) for values in combinations]
    return jobs, [key for key, values in choices.items() if len(values) > 1]


def is_sweep(argument: str) -> bool:
    """Whether it gives several values, listed or as an interval."""
    key, text = _split(argument)
    if _is_a_file(text):
        return False
    _refuse_decimal_commas(key, text)
    try:
        return _parser().parse_override(argument).is_sweep_override()
    except HydraException:
        return False


def key_of(argument: str) -> str:
    return argument.lstrip("+").partition("=")[0]


def _split(argument: str) -> tuple[str, str]:
    if not isinstance(argument, str):
        shown = reprlib.repr(argument)
        raise UserError(f'An override is text such as "seed=1", or a keyword, not {shown}.')
    # Every valid key exists already, so Hydra's + and ++ change nothing.
    key, equals, text = argument.lstrip("+").partition("=")
    if not equals or not KEY.fullmatch(key):
        raise UserError(f"{argument} is not an override. Write key=value, as in seed=1.")
    if not text.strip():  # as a rule, a shell variable that is not set
        raise UserError(f"{key}= has no value. Write it straight after the =, with no space.")
    return key, text


def _choices(arguments: Sequence[str], sweeping: bool) -> dict[str, list[Any]]:
    choices = {}
    for key, text in map(_split, arguments):
        if re.match(r"hydra[./]", key):
            raise UserError(f"{key} belongs to a sweep. Use it with `train -m` or `resume SWEEP`.")
        if _is_a_file(text):
            choices[key] = [text]
        elif key in ("out", "init") and text != "null" and not text.startswith(("'", '"')):
            choices[key] = text.split(",") if sweeping and key == "init" else [text]
        else:
            choices[key] = _values(key, text)
    return choices


def _is_a_file(text: str) -> bool:
    """Or a class in one. A single word, such as 3 or true, is read the same in every folder."""
    path = expand(re.sub(r"(?<=\.py):\w+$", "", text))
    # Path.exists raises where a long list of values makes too long a name.
    return not WORD.fullmatch(text) and os.path.exists(path)  # noqa: PTH110


def _values(key: str, text: str) -> list[Any]:
    _refuse_decimal_commas(key, text)
    try:
        override = _parser().parse_override(f"key={text}")
    except HydraException as error:
        # The grammar has no accents, and no = or brackets inside a value.
        if FLAT_LIST.fullmatch(text):
            return [[item.strip() for item in text[1:-1].split(",")]]
        if not GRAMMAR.match(text):
            return list(text.split(","))
        cause = str(error).splitlines()[0]
        if text.endswith(","):
            cause = "it ends at a space. Leave out the spaces, or put it all in quotes."
        raise UserError(f"Cannot read {key}={text}: {cause}") from error
    if not override.is_sweep_override():
        return [override.value()]
    if override.is_interval_sweep():
        raise UserError(
            f"{key}={text} does not list its values. Write them as {key}=a,b,c, or search the "
            "interval with `train -m hydra/sweeper=optuna`."
        )
    try:
        return _swept_values(key, override)
    except HydraException as error:  # such as glob(), which needs Hydra's own config loader
        raise UserError(f"Cannot list the values of {key}={text}. Write {key}=a,b,c.") from error


def _swept_values(key: str, override: Override) -> list[Any]:
    sweep = override.value()
    if not isinstance(sweep, RangeSweep):
        return list(override.sweep_iterator(_unquote))
    assert sweep.start is not None and sweep.stop is not None
    if not 0 < abs(sweep.stop - sweep.start) <= MAX_JOBS * abs(sweep.step) < math.inf:
        raise UserError(f"A sweep has from 1 to {MAX_JOBS} jobs. Mend the range of {key}.")
    # Its float steps drift, and so can reach the end point.
    values = (float(f"{v:.12g}") if isinstance(v, float) else v for v in override.sweep_iterator())
    return [value for value in values if value != sweep.stop]


def _refuse_decimal_commas(key: str, text: str) -> None:
    if DECIMAL_COMMA.search(text):
        raise UserError(
            f"{key}={text} looks like a decimal comma or a thousands separator. "
            "Write numbers as 0.05 or 1000."
        )
    if FRACTION_OR_PAIR.fullmatch(text) and not key.endswith("seed"):
        raise UserError(
            f"{key}={text} may hold a decimal comma. Write {text.replace(',', '.')} for one "
            f"number, or {text.replace(',', '.0,')} to sweep two."
        )


def _refuse_repeats(key: str, values: list[Any]) -> None:
    """A job that ran twice would count as two samples in the comparison."""
    seen = set()
    for value in values:
        if (mark := value if type(value) in (int, float) else repr(value)) in seen:
            raise UserError(f"{key} lists {value} twice. For repeats, add seed=0,1,2.")
        seen.add(mark)


def _unquote(value: Any) -> Any:
    if isinstance(value, list):
        return [_unquote(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquote(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
