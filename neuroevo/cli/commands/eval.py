"""Score one or several subjects on the same unseen episodes, or play them against another."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from neuroevo.cli.arguments import SEATS, add_opponent, add_scoring, add_subject, given, split_words


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser, several=True)
    add_opponent(parser)
    add_scoring(parser)


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.cli.tables import print_comparison, print_evaluation, print_matches

    subjects, overrides = split_words(arguments.words)
    options = given(arguments, "episodes", "seed", "generation", "by", "config_dir", *SEATS)
    with redirect_stdout(sys.stderr):  # a user's world may print
        evaluations = api.compare(subjects, *overrides, **options)
    if arguments.json:
        summaries = [evaluation.summary() for evaluation in evaluations]
        print(json.dumps(summaries if len(summaries) > 1 else summaries[0]))
    elif arguments.against is not None:
        print_matches(evaluations)
    elif len(evaluations) > 1:
        print_comparison(evaluations)
    else:
        print_evaluation(evaluations[0])
