"""Compare a sweep's settings in report.html and summary.csv."""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import add_by, given


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="SWEEP", help="the out folder of `train -m`")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="env=file.py:Class, policy=, device and engine, to play validation episodes for --by",
    )
    add_by(parser)


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.summary import print_comparison

    options = given(arguments, "by", "config_dir")
    report = api.report(arguments.folder, *arguments.overrides, **options)
    print_comparison(report.jobs)
    print(f"\nWrote {report.html}\nWrote {report.csv}")
