"""The `neuroevo` command. Each module of `commands` is one subcommand."""

import argparse
import atexit
import gc
import io
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

import neuroevo
from neuroevo.blame import OUT_OF_MEMORY
from neuroevo.cli import commands
from neuroevo.errors import UserError, did_you_mean

MISTAKE = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and gives its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Searching torch's million objects for cycles would cost a second at each end.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no █, for one
            sys.stdout.reconfigure(errors="replace")
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    modules = {
        module.name: import_module(f"{commands.__name__}.{module.name}")
        for module in pkgutil.iter_modules(commands.__path__)
    }
    try:
        if name in ("-h", "--help", "help"):
            print(_overview(modules))
            return 0
        if name == "--version":
            print("neuroevo", neuroevo.__version__)
            return 0
        if name.startswith("-") or "=" in name:
            raise UserError(f"The command comes first, as in `neuroevo train {name}`.")
        if name not in modules:
            raise UserError(f"{name} is not a command. {did_you_mean(name, modules)}")
        return modules[name].run(_parse(name, modules[name], rest)) or 0
    except UserError as error:
        print(f"neuroevo: {error}", file=sys.stderr)
        return MISTAKE
    except OSError as error:
        if error.errno is None:
            raise
        place = f"{error.filename}: " if error.filename else ""
        print(f"neuroevo: {place}{error.strerror}", file=sys.stderr)
        return MISTAKE
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(OUT_OF_MEMORY, str(error)):
            raise
        advice = "Lower search.population, episodes, or the size of the policy or the world."
        print(f"neuroevo: Out of memory. {advice}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt as interrupt:
        return getattr(interrupt, "exit_status", 130)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would report its uncollected objects as leaks
        gc.freeze()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):
            message += ". A setting is written key=value, with no dashes"
        raise UserError(f"{message}. See `{self.prog} --help`.")


def _parse(name: str, module: ModuleType, arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog=f"neuroevo {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or `eval --episode 3` would play three
    )
    module.add_arguments(parser)
    parser.add_argument(
        "--config-dir",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with your own env/, policy/, search/ or experiment/ configs",
    )
    return parser.parse_intermixed_args(arguments)


def _overview(modules: dict[str, ModuleType]) -> str:
    lines = [f"  {name:<8} {(m.__doc__ or '').splitlines()[0]}" for name, m in modules.items()]
    usage = "usage: neuroevo COMMAND [key=value ...]\n\ncommands:"
    subject = (
        "A subject is a run's or a sweep's folder, a .pt file, champion:NAME or baseline:NAME."
    )
    start = "Start with `neuroevo train`. COMMAND --help says more."
    return "\n".join([usage, *lines, "", subject, start])
