"""Name the worlds, policies, searches, experiments, champions and baselines.

With overrides, such as `neuroevo list env=snake`, print every setting that `train` would use.
"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value")


def run(arguments: Namespace) -> None:
    import yaml

    from neuroevo.config import overrides
    from neuroevo.config.catalog import Catalog
    from neuroevo.config.files import GROUPS
    from neuroevo.config.layers import user_layer
    from neuroevo.engines.hardware import Engines
    from neuroevo.runs.sizing import compose_sized
    from neuroevo.subjects import baseline_worlds, champion_names

    catalog = Catalog(arguments.config_dir)
    if arguments.overrides:
        words = overrides.parse(arguments.overrides)
        words.pop("out", None)  # so that any `train` line can be listed
        config = compose_sized(user_layer(words, catalog), catalog, Engines())
        print(yaml.safe_dump(config.to_layer(), sort_keys=False, allow_unicode=True), end="")
        return
    baselines = baseline_worlds(catalog)
    groups = {f"{group}=": catalog.names(group) for group in GROUPS}
    groups["policy="] = [name for name in groups["policy="] if name not in baselines]
    groups["champion:"] = champion_names()
    groups["baseline:"] = [f"{name} ({world})" for name, world in baselines.items()]
    for prefix, names in groups.items():
        if names:
            print(f"{prefix:<12}{', '.join(names)}")
