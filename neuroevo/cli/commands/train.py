"""Evolve a champion, or sweep settings with -m.

examples:
  neuroevo train
  neuroevo train env=snake env.size=15 search=pgpe stop.seconds=120
  neuroevo train env=maze.py:Maze out=runs/maze
  neuroevo train -m search.mutation_rate=0.01,0.03,0.1 seed=0,1,2 out=sweeps/rates
  neuroevo train -m hydra/sweeper=optuna "search.mutation_rate=tag(log,interval(0.001,0.5))"

keys:
  env, policy, search, experiment    a name from `neuroevo list`; the first three also FILE.py:Class
  env.*, policy.*, search.*          their settings: see `neuroevo list env=snake`
  roles.NAME.policy, ...search       one role's own, in a world with roles
  episodes                           how many each genome plays in a generation
  opponents, opponent_share          subjects to play against, in a world with sides
  stop.generations, stop.steps, stop.seconds, stop.fitness
  validation.episodes, validation.finalists, validation.share, validation.every
  seed, device, engine, sized_for, compile, gif, init, out, replace
  hydra/launcher, hydra/sweeper      with -m: joblib, submitit_slurm, optuna and their settings
  by                                 with a sweeper: the metric that it maximises, or -METRIC
"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train each combination of key=a,b,c"
    )


def run(arguments: Namespace) -> int:
    from neuroevo import api
    from neuroevo.cli.summary import report

    start = api.sweep if arguments.multirun else api.train
    result = start(*arguments.overrides, config_dir=arguments.config_dir)
    return report(result)
