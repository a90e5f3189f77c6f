"""Compare a sweep's settings in report.html and summary.csv."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="SWEEP", help="the out folder of `train -m`")


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.summary import print_comparison

    report = api.report(arguments.folder)
    print_comparison(report.jobs)
    print(f"\nWrote {report.html}\nWrote {report.csv}")
