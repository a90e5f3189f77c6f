"""Watch subjects think in the browser, compare them, or play against them."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from neuroevo.cli.arguments import (
    SEATS,
    add_opponent,
    add_seed,
    add_subject,
    given,
    split_words,
    whole_number,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser, several=True)
    add_opponent(parser)
    parser.add_argument(
        "--episode", type=whole_number, metavar="N", help="the test episode to open, from 1"
    )
    add_seed(parser)
    parser.add_argument("--population", action="store_true", help="show a run's whole generations")
    parser.add_argument(
        "--layout", choices=("overlay", "tiles"), help="of a population; by default, what fits"
    )
    parser.add_argument("--port", type=whole_number, metavar="N", help="by default, a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.viewer.waiting import wait_for_folder

    subjects, overrides = split_words(arguments.words)
    options = given(
        arguments,
        "episode",
        "seed",
        "generation",
        "by",
        "population",
        "layout",
        "port",
        "config_dir",
        *SEATS,
    )
    for subject in subjects:
        wait_for_folder(subject)
    viewer = api.watch(subjects, *overrides, browser=not arguments.no_browser, **options)
    with viewer, suppress(KeyboardInterrupt):  # which may come as soon as the address is out
        print(f"Watching at {viewer.url} (Ctrl-C stops)", flush=True)
        viewer.wait()
