"""Times neuroevo beside its peers, prints Markdown tables, and says which targets are met.

Run it on an idle machine. docs/performance.md gives the method.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scripts.benchmark.jobs import Job, Jobs, Reading
from scripts.benchmark.report import Report, Section
from scripts.benchmark.sections import DEFAULT, MACHINE, sections

GPU_MINUTES = 9.5


def main(words: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(words)
    if options.avx2:  # every measurement has a process of its own, which reads these as it starts
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    device, on_gpu = options.device, options.device == "cuda"
    try:
        chosen = choose(options.sections or DEFAULT[device], sections(device))
        saved = _resumed(options.out) if options.resume else {"readings": {}}
    except (ValueError, OSError) as error:
        parser.error(str(error))
    out = options.out or Path("runs", f"bench-{time.strftime('%Y%m%d-%H%M%S')}.json")
    if out.exists() and not options.resume:
        parser.error(f"{out} exists. Add --resume to carry on from it.")
    out.parent.mkdir(parents=True, exist_ok=True)

    readings = saved["readings"]
    wanted = [job for section in chosen for case in section.cases.values() for job in case]
    pending = {job.key: job for job in wanted if job.key not in readings}
    minutes = options.minutes or (GPU_MINUTES if on_gpu and not options.sections else math.inf)
    jobs = Jobs(device, 120 if on_gpu else 900, 60 * minutes)
    arriving, began = jobs.run(list(pending.values())), time.monotonic()

    def reading(job: Job) -> Reading:
        while job.key not in readings:
            done, readings[done.key] = next(arriving)
            draft = out.with_name(f"{out.name}.draft")
            draft.write_text(json.dumps(saved, indent=1))
            draft.replace(out)
        return readings[job.key]

    try:
        [(_, machine)] = jobs.run([MACHINE])
        if "failed" in machine:
            sys.exit(f"Cannot measure on {device}: {machine['failed']}")
        if saved.setdefault("machine", machine) != machine:
            sys.exit(f"{out} is from other hardware or versions. Name a new --out.")
        print(f"{machine['hardware']}\n\n{machine['versions']}")
        report = Report(device)
        for section in chosen:
            report.section(section, reading)
        report.summary()
    except KeyboardInterrupt:
        print(f"\nInterrupted. To carry on, add: --resume --out {out}", file=sys.stderr)
        return 130
    finally:
        arriving.close()
    print(f"\nIt took {time.monotonic() - began:.0f} s. The readings are in {out}.")
    return int(report.failed)


def choose(names: Sequence[str], known: dict[str, Section]) -> list[Section]:
    """The sections, each with only the cases whose names hold what follows a colon."""
    chosen: dict[str, dict] = {}
    for name, _, part in (name.partition(":") for name in names):
        if name not in known:
            raise ValueError(f"there is no section {name}; choose from {', '.join(known)}")
        cases = {case: jobs for case, jobs in known[name].cases.items() if part in case}
        if not cases:
            raise ValueError(f"{name} has no case {part}; it has {'; '.join(known[name].cases)}")
        chosen.setdefault(name, {}).update(cases)
    return [known[name]._replace(cases=cases) for name, cases in chosen.items()]


def _resumed(path: Path | None) -> dict[str, Any]:
    """What the file holds, less its failures."""
    if path is None:
        raise ValueError("--resume needs the --out of the run to carry on")
    try:
        saved = json.loads(path.read_bytes())
        kept = {key: one for key, one in saved["readings"].items() if "failed" not in one}
        return {"machine": saved["machine"], "readings": kept}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} holds no readings of this benchmark") from error


def _parser() -> argparse.ArgumentParser:
    lines = [f"  {name:<11} {section.title}" for name, section in sections("cpu").items()]
    lines += [f"\nBy default on {device}: {' '.join(names)}" for device, names in DEFAULT.items()]
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="\n".join(["sections:", *lines]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION[:CASE]", help="as in worlds:snake")
    parser.add_argument("--device", choices=list(DEFAULT), default="cpu")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("--out", type=Path, help="the readings' JSON file; by default in runs/")
    parser.add_argument("--resume", action="store_true", help="measure only what --out lacks")
    parser.add_argument(
        "--minutes", type=float, help=f"to stop after; {GPU_MINUTES} for the default run on cuda"
    )
    return parser


if __name__ == "__main__":
    sys.exit(main())
