"""Score one or several subjects on the same unseen episodes."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from neuroevo.cli.arguments import add_seed, add_subject, given, split_words, whole_number


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    parser.add_argument("--episodes", type=whole_number, metavar="N", help="how many to play")
    add_seed(parser)
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.tables import print_evaluations

    subjects, overrides = split_words(arguments.words)
    options = given(arguments, "episodes", "seed", "generation", "config_dir")
    with redirect_stdout(sys.stderr):  # a user's world may print
        evaluations = api.compare(subjects, *overrides, **options)
    if arguments.json:
        summaries = [evaluation.summary() for evaluation in evaluations]
        print(json.dumps(summaries if len(summaries) > 1 else summaries[0]))
    else:
        print_evaluations(evaluations)
