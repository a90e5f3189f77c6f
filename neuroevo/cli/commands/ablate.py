"""Show which inputs a subject relies on, by switching off one group at a time."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from neuroevo.cli.arguments import SEATS, add_opponent, add_scoring, add_subject, given, one_subject


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    add_opponent(parser)
    add_scoring(parser)
    parser.add_argument("-o", "--chart", metavar="FILE", help="also draw a .png, .svg or .pdf")
    parser.add_argument(
        "--fill",
        choices=("zero", "mean"),
        help="what a switched-off input reads: 0, or its mean in ordinary play",
    )
    parser.add_argument("--each", action="store_true", help="single inputs in place of groups")


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.tables import print_ablation

    subject, overrides = one_subject(arguments.words)
    names = "episodes", "seed", "generation", "by", "config_dir", "chart", "fill", "each", *SEATS
    with redirect_stdout(sys.stderr):
        ablation = api.ablate(subject, *overrides, **given(arguments, *names))
    if arguments.json:
        print(json.dumps(ablation.summary()))
    else:
        print_ablation(ablation)
