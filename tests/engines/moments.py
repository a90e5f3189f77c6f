from torch.utils._pytree import tree_map


def record(engine, genome, episodes, episode=0):
    """Every moment of the episode that `engine.play` scores, taken one step at a time."""
    row, turn = divmod(episode, len(engine.games))
    game, runner = engine.games[turn], engine.runners[turn]
    teams = genome.to(engine.device).expand(1, *game.team_shape)
    progress = game.begin(teams, *tree_map(lambda x: x[row : row + 1], episodes.starts[turn]))
    moments = []
    while not moments or progress.steps.item() > moments[-1].steps:
        moments.append(tree_map(lambda leaf: leaf[0, 0].cpu(), progress))
        progress = runner.advance(teams, progress, 1)
    return moments
