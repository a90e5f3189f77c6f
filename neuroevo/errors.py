"""Mistakes that a user can mend."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches

from neuroevo.shell import command


class UserError(ValueError):
    """Its message names the key or file and the fix. The command line shows no traceback."""


def install_command(extra: str) -> str:
    """It names this Python, as another one's pip would look for neuroevo in a registry."""
    return command(sys.executable, "-m", "pip", "install", f"neuroevo[{extra}]")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    choices = list(choices)
    by_last_part = {choice.rpartition(".")[2]: choice for choice in reversed(choices)}
    spellings = by_last_part | {choice: choice for choice in choices}
    if nearest := get_close_matches(word.lower(), spellings, n=1, cutoff=0.7):
        return f"Did you mean {spellings[nearest[0]]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."
