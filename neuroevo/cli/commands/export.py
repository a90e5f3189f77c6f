"""Write a champion as a .pt, .pt2, .onnx or .py file that loads without neuroevo."""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import add_subject, given, one_subject, whole_number


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help=".pt, .pt2, .onnx or .py"
    )
    parser.add_argument(
        "--top", type=whole_number, metavar="K", help="write a run's best K, as FILE-1 to FILE-K"
    )


def run(arguments: Namespace) -> None:
    from neuroevo import api

    subject, overrides = one_subject(arguments.words)
    options = given(arguments, "top", "generation", "by", "role", "config_dir")
    for path in api.export(subject, arguments.output, *overrides, **options):
        print(f"Wrote {path}")
