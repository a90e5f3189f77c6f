"""One group of checks, in a process that `examination` starts. It writes a line for each."""

import json
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuroevo.doctor.examination import LAST_LINES, Finding
from neuroevo.errors import UserError

Result = tuple[str, dict[str, Any]]  # in words, and in figures
Checks = dict[str, Callable[[], Result]]


def run_checks(group: str, checks: Checks, record: Path) -> None:
    def note(finding: Finding) -> None:
        with record.open("a", encoding="utf-8") as file:
            print(json.dumps(finding), file=file)

    for name, check in checks.items():
        note(Finding(group, name, "running"))
        began = time.monotonic()
        try:
            finding = Finding(group, name, "ok", *check())
        except UserError as error:
            finding = Finding(group, name, "failed", str(error))
        except Exception:
            last = traceback.format_exc().splitlines()[-LAST_LINES:]
            finding = Finding(group, name, "failed", "\n".join(last))
        note(finding._replace(seconds=round(time.monotonic() - began, 2)))


def checks_of(group: str, device: str, folder: Path) -> Checks:
    # Each imports only what it needs, so that one broken library does not hide the rest.
    if group == "machine":
        from neuroevo.doctor.machine import machine_checks

        return machine_checks(device)
    if group == "commands":
        from neuroevo.doctor.commands import command_checks

        return command_checks(device, folder)
    from neuroevo.doctor.worlds import WorldChecks

    return WorldChecks(group, device).all()


if __name__ == "__main__":
    group, device, file = sys.argv[1:]
    run_checks(group, checks_of(group, device, Path(file).parent), Path(file))
