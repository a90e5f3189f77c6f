"""Commands for a user to paste: into a POSIX shell, or on Windows into cmd.exe or PowerShell."""

import re
import shlex
import sys

# PowerShell splits a bare `-a.b`, and reads a bare comma as an array.
_PLAIN_ON_WINDOWS = re.compile(r"--?[\w-]+|(?!-)[\w+=.:/\\-]+")
# Inside double quotes, PowerShell expands or ends at these, and cmd.exe would keep its escapes.
_ONLY_IN_SINGLE_QUOTES = re.compile(r"\$[\w({?^$:]|[`“”„]")


def command(*words: object) -> str:
    texts = list(map(str, words))
    if sys.platform != "win32":
        return shlex.join(texts)
    line = " ".join(map(_for_windows, texts))
    # PowerShell runs a quoted program only after `&`, which cmd.exe refuses.
    return f"cmd /c call {line}" if line.startswith(('"', "'")) else line


def _for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if _ONLY_IN_SINGLE_QUOTES.search(word):
        return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"
    # A backslash before a quote would escape it.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
