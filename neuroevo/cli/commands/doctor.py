"""Try neuroevo on this machine, and print a report to send with a bug.

It builds, compares and times each shipped world's kernel, then trains, resumes and sweeps. That
takes under five minutes and no network. The exit status is 1 if a check fails.
"""

import json
import re
from argparse import ArgumentParser, Namespace

from neuroevo.errors import UserError

MARKS = {"ok": "ok", "failed": "FAIL", "skipped": "skip"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "device", nargs="?", default="device=auto", metavar="device=cuda", help="or cpu, or cuda:N"
    )
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def run(arguments: Namespace) -> int:
    from neuroevo.doctor import Finding, examine

    if not (asked := re.fullmatch(r"device=(auto|cpu|cuda(:\d+)?)", arguments.device)):
        raise UserError(f"doctor takes device=auto, cpu, cuda or cuda:N, not {arguments.device}.")
    findings: list[Finding] = []
    for finding in examine(asked[1]):
        if not arguments.json:
            if not findings or findings[-1].group != finding.group:
                print(finding.group)
            detail = finding.detail.replace("\n", "\n" + " " * 8)
            took = f" ({finding.seconds:.1f} s)" * (finding.check == "build")
            print(f"  {MARKS[finding.state]:<5} {finding.check:<16} {detail}{took}", flush=True)
        findings.append(finding)
    failed = sum(finding.state == "failed" for finding in findings)
    if arguments.json:
        checks = [finding._asdict() for finding in findings]
        print(json.dumps({"ok": not failed, "checks": checks}, indent=2))
    else:
        print(f"\n{failed} of {len(findings)} checks failed." if failed else "\nAll is well.")
    return int(bool(failed))
