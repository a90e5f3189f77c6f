"""Draw one of the episodes that eval scores, as a GIF or an offline HTML page."""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import add_seed, add_subject, given, one_subject, whole_number


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".gif or .html")
    parser.add_argument("--episode", type=whole_number, metavar="N", help="counting from 1")
    add_seed(parser)
    parser.add_argument("--size", type=whole_number, metavar="PIXELS", help="a GIF's longer side")
    parser.add_argument(
        "--frames", type=whole_number, metavar="N", help="at most; a longer episode is sped up"
    )
    parser.add_argument("--hide", action="append", metavar="OVERLAY", help="such as rays")


def run(arguments: Namespace) -> None:
    from neuroevo import api, text

    subject, overrides = one_subject(arguments.words)
    options = given(arguments, "episode", "seed", "generation", "by", "config_dir")
    picture = given(arguments, "size", "frames", "hide")
    replay = api.replay(subject, arguments.output, *overrides, picture=picture, **options)
    steps, fitness = len(replay.states) - 1, text.number(replay.fitness)
    print(f"Wrote {arguments.output}: {steps:,} steps, fitness {fitness}")
