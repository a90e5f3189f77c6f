"""Compare a sweep's settings in report.html and summary.csv.

For one run in which genomes play each other, it sets generations against generations.
"""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import add_by, add_role, given


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="SWEEP", help="the out folder of `train -m`, or a run of self-play"
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="env=file.py:Class, policy=, device and engine, to play validation episodes for --by",
    )
    add_role(parser)
    add_by(parser)


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.summary import print_comparison, print_generations
    from neuroevo.sweeps.report import RunReport

    options = given(arguments, "by", "role", "config_dir")
    report = api.report(arguments.folder, *arguments.overrides, **options)
    if isinstance(report, RunReport):
        print_generations(report.generations)
        print(f"Wrote {report.html}")
        return
    print_comparison(report.jobs)
    print(f"\nWrote {report.html}\nWrote {report.csv}")
