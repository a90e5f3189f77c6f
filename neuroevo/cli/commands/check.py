"""Tell what is wrong with a world: shapes, purity, NaN, its scene, and whether it fuses.

WORLD is a name from `neuroevo list`, or your own class, as in `maze.py:Maze`. Overrides of env.*,
policy, policy.*, roles.*, device and engine may follow. The exit status is 1 if a check fails.
"""

from argparse import ArgumentParser, Namespace

from neuroevo.cli.arguments import given, whole_number
from neuroevo.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("world", metavar="WORLD")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value")
    parser.add_argument(
        "--role", metavar="NAME", help="the role that the policy's overrides are for"
    )
    parser.add_argument(
        "--steps", type=whole_number, metavar="N", help="how many steps to repeat in plain Python"
    )


def run(arguments: Namespace) -> int:
    from neuroevo import text
    from neuroevo.checks import Outcome, check_world
    from neuroevo.config import layers, overrides
    from neuroevo.config.catalog import Catalog
    from neuroevo.config.roles import role_names, whole_policy
    from neuroevo.engines.external import ExternalWorld
    from neuroevo.engines.hardware import Hardware
    from neuroevo.runs.config import with_roles
    from neuroevo.store.nesting import merge

    options = given(arguments, "steps")
    if options and arguments.steps < 1:
        raise UserError(f"--steps must be at least 1, not {arguments.steps}.")
    catalog, name = Catalog(arguments.config_dir), arguments.world.removeprefix("env=")
    user = layers.user_layer({"env": name} | overrides.parse(arguments.overrides), catalog)
    hardware = layers.build_options(Hardware, {key: user[key] for key in user if key != "roles"})
    if arguments.role is not None:
        own = {"policy": user.pop("policy", {})}
        user = merge(user, {"roles": {arguments.role: own}})
    given_layers = layers.with_recipe([user], catalog)
    whole = layers.stack(given_layers)
    world = layers.build_part("env", whole["env"], catalog)
    if isinstance(world, ExternalWorld):
        raise UserError(f"{name} runs outside torch, and check is for worlds written in it.")
    if arguments.role is not None and not role_names(world, []):
        raise UserError(f"{name} has no roles. Leave out --role.")
    whole = with_roles(whole, given_layers, world, catalog, pairs=False)
    policy = whole_policy(whole, world, catalog)

    out = text.console()

    def show(outcome: Outcome) -> None:
        out.print(str(outcome), style="red" if outcome.faults else "dim" if outcome.skipped else "")

    report = check_world(world, policy, hardware=hardware, on_outcome=show, **options)
    count = len(report.faults)
    out.print(f"\nFound {count or 'no'} fault{'s' * (count != 1)} in {name}.")
    return int(bool(count))
