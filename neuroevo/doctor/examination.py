"""Runs each group of checks in a process of its own, so that a crash or a hang ends only that."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

SECONDS = 280  # for all of it
GENEROSITY = 3  # a group may take this many times its even share of the time that is left
LAST_LINES = 12  # of what a process printed before it died


class Finding(NamedTuple):
    group: str  # `machine`, a world's name, or `commands`
    check: str
    state: str  # ok, failed or skipped
    detail: str = ""
    figures: dict[str, Any] | None = None
    seconds: float = 0.0


def examine(device: str = "auto") -> Iterator[Finding]:
    deadline, facts = time.monotonic() + SECONDS, dict[str, Any]()
    for finding in _run("machine", device, SECONDS / 5):
        facts |= finding.figures or {}
        yield finding
    groups = [*facts.get("worlds", ()), "commands"]
    for done, group in enumerate(groups):
        left = deadline - time.monotonic()
        if "device" not in facts:
            yield Finding(group, "all", "skipped", "there is no device to try")
        elif left < 1:
            yield Finding(group, "all", "failed", "the time ran out")
        else:
            yield from _run(
                group, facts["device"], left * min(1, GENEROSITY / (len(groups) - done))
            )


def _run(group: str, device: str, seconds: float) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="neuroevo-", ignore_cleanup_errors=True) as folder:
        record = Path(folder, "findings")
        record.touch()
        program = sys.executable, "-X", "faulthandler", "-m", "neuroevo.doctor.worker"
        try:
            ended = subprocess.run(
                [*program, group, device, record], capture_output=True, timeout=seconds
            )
            last = ended.stderr.decode(errors="replace").splitlines()[-LAST_LINES:]
            trouble = "\n".join([f"its process ended with status {ended.returncode}", *last])
            trouble = trouble if ended.returncode else ""
        except subprocess.TimeoutExpired:
            trouble = f"it had not ended after {seconds:.0f} s"
        findings = [Finding(*json.loads(line)) for line in record.read_bytes().splitlines()]
    latest = {finding.check: finding for finding in findings}  # each is announced, then judged
    if trouble and all(finding.state != "running" for finding in latest.values()):
        latest["process"] = Finding(group, "process", "running")
    for finding in latest.values():
        if finding.state == "running":
            finding = finding._replace(state="failed", detail=trouble)
        yield finding._replace(detail=finding.detail.replace(str(Path.home()), "~"))
