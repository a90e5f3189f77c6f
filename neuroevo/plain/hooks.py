"""All that rewritten code calls."""

# ruff: noqa: F401

from typing import Any

from neuroevo.plain.builtins import first
from neuroevo.plain.comparing import compare, varies
from neuroevo.plain.errors import RefusalError
from neuroevo.plain.filtering import filtered
from neuroevo.plain.flow import (
    and_,
    assign,
    body,
    boolean,
    caught,
    choose,
    holds,
    not_,
    or_,
    passed,
    raising,
    return_,
    trying,
    used,
)
from neuroevo.plain.indexing import slice_
from neuroevo.plain.loops import break_, continue_, for_, while_
from neuroevo.plain.merging import LEFT_OUT, UNSET
from neuroevo.plain.objects import Attributes, Items, attribute, item, new, update, updated
from neuroevo.plain.run import now


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return now().call(function, *args, **kwargs)


def matched(subject: Any) -> Any:
    if varies(subject):
        raise RefusalError("`match` on a tensor takes only constants, `|` and `_`. Use `if`.")
    return subject
