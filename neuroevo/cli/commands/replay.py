"""Draw one of the episodes that eval scores, or a run's time-lapse, as a GIF, a video or a page."""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import (
    SEATS,
    add_opponent,
    add_seed,
    add_subject,
    given,
    one_subject,
    whole_number,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    add_opponent(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".gif, .mp4 or .html")
    parser.add_argument(
        "--episode", type=whole_number, metavar="N", help="the test episode to draw, from 1"
    )
    add_seed(parser)
    parser.add_argument(
        "--population", action="store_true", help="a time-lapse of a run's generations"
    )
    parser.add_argument(
        "--layout", choices=("overlay", "tiles"), help="of a population; by default, what fits"
    )
    parser.add_argument("--size", type=whole_number, metavar="PIXELS", help="a clip's longer side")
    parser.add_argument(
        "--frames", type=whole_number, metavar="N", help="at most; a longer episode is sped up"
    )
    parser.add_argument(
        "--hide", action="append", metavar="OVERLAY", help="leave out a layer, such as rays"
    )


def run(arguments: Namespace) -> None:
    from neuroevo import api
    from neuroevo.rendering.time_lapse import TimeLapse

    subject, overrides = one_subject(arguments.words)
    options = given(
        arguments, "episode", "seed", "generation", "by", "population", "layout", "config_dir"
    ) | given(arguments, *SEATS)
    picture = given(arguments, "size", "frames", "hide")
    replay = api.replay(subject, arguments.output, *overrides, picture=picture, **options)
    if isinstance(replay, TimeLapse):
        print(f"Wrote {arguments.output}: {replay.caption()}")
        return
    print(f"Wrote {arguments.output}: {replay.outcome()}")
