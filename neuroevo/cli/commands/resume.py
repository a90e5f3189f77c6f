"""Carry on a run or a sweep from where it stopped.

Limits are totals: stop.generations=500 trains up to generation 500.
"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN_OR_SWEEP")
    parser.add_argument("overrides", nargs="*", metavar="key=value")


def run(arguments: Namespace) -> int:
    from neuroevo import api
    from neuroevo.cli.summary import report

    result = api.resume(arguments.folder, *arguments.overrides, config_dir=arguments.config_dir)
    return report(result)
