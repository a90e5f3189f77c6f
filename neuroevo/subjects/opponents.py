"""Who a subject can meet, on which side, and whom it meets when nobody is named."""

from contextlib import suppress
from dataclasses import replace

from envs_torch import World
from envs_torch.roles import has_sides, roles_of, seen_by, side_names
from envs_torch.settings import SettingError, expand
from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError, did_you_mean
from neuroevo.schema import flatten, plain
from neuroevo.subjects.evaluation import Trial, evaluate_subject, load_subjects
from neuroevo.subjects.naming import Named, split_generation
from neuroevo.subjects.shipped import baseline_worlds
from neuroevo.subjects.subject import Subject, input_names

CLONE_EPISODES = 8  # that tell a game in which copies always draw


def match_world(subject: Subject) -> World:
    return subject.world.for_evaluation() if subject.role else subject.world.for_matches()


def require_meeting(subject: Subject, opponent: Subject) -> None:
    """Raises unless the opponent can play in the subject's world."""
    world, env = match_world(subject), subject.names["env"]
    cannot = f"{subject.label} cannot meet {opponent.label}:"
    if not has_sides(world):
        raise UserError(
            f"{cannot} one genome plays all of env={env}, which has neither roles nor a genome for "
            "each agent. To compare the two, name both and leave out --against."
        )
    if type(subject.world).__name__ != type(opponent.world).__name__:
        raise UserError(f"{cannot} one plays env={env}, and the other env={opponent.names['env']}.")
    held = {one.role: one for one in (opponent, *opponent.others)}
    rest: list[str | None] = [role for role in roles_of(world) if role != subject.role]
    for role in rest or [None]:
        if role not in held:
            raise UserError(
                f"{cannot} that holds nobody to play {role or 'a side without a role'}."
            )
        policy, view = held[role].policy, seen_by(world, role)
        fits = (input_names(view), view.outputs) == (
            input_names(policy.world),
            policy.world.outputs,
        )
        try:
            fits = fits and policy.in_world(view).genes == policy.genes
        except SettingError:
            fits = False
        if not fits:
            theirs = _own_settings(subject, opponent)
            why = f", as it has {theirs}" if theirs else ""
            raise UserError(f"{cannot} that has other inputs or outputs{why}.")


def can_meet(subject: Subject, opponent: Subject) -> bool:
    try:
        require_meeting(subject, opponent)
    except UserError:
        return False
    return True


def settings_note(subject: Subject, opponent: Subject) -> str | None:
    """A sentence, if the opponent comes from other settings than those of the match."""
    if not (len(opponent.genome) and (theirs := _own_settings(subject, opponent))):
        return None
    return f"{opponent.label} has {theirs}, and plays under the settings of {subject.label}."


def _own_settings(subject: Subject, opponent: Subject) -> str:
    ours, theirs = (flatten(plain(match_world(one)), "env.") for one in (subject, opponent))
    return ", ".join(
        f"{key}={value}" if len(str(value)) <= 40 else f"another {key}"
        for key, value in theirs.items()
        if ours.get(key) != value
    )


def facing(subject: Subject, opponent: Subject | None, side: str | int | None = None) -> Subject:
    """The subject on this side. With no opponent, it keeps its other roles, or meets itself."""
    if opponent:
        require_meeting(subject, opponent)
    if subject.role:
        if side is not None:
            raise UserError("In a world with roles, --role chooses the side. Leave out --side.")
        return subject.against(opponent) if opponent else subject
    if opponent is None and side is None and not is_rival(subject):
        return subject
    if not has_sides(world := match_world(subject)):
        raise UserError(f"env={subject.names['env']} has no sides. Leave out --side.")
    names = side_names(world)
    places = {str(n): n for n in range(len(names))} | {name: n for n, name in enumerate(names)}
    if side is not None and str(side) not in places:
        choices = names if world.sides else map(str, range(len(names)))
        raise UserError(f"There is no side {side}. {did_you_mean(str(side), choices)}")
    return subject.against(opponent or subject, 0 if side is None else places[str(side)])


def is_rival(subject: Subject) -> bool:
    """Whether it is judged among genomes that its run has not found to be partners."""
    partners = (subject.origin.get("score") or {}).get("against") == "itself"
    return not (subject.role or partners) and has_sides(subject.world.for_evaluation())


def usual_opponent(
    name: Named, subject: Subject, trial: Trial, catalog: Catalog, engines: Engines
) -> Subject | None:
    """Whom a subject is scored against, where a game among its own copies would say nothing.

    That is the world's baseline, or else its run's first generation, or else its untrained policy.
    """
    if not is_rival(subject):
        return None
    homes = baseline_worlds(catalog).items()
    baselines = [f"baseline:{one}" for one, env in homes if env == subject.names["env"]]
    if baseline := _first_to_meet(subject, baselines, catalog):
        return baseline
    if "against" not in (subject.origin.get("score") or {}):
        clones = evaluate_subject(subject, replace(trial, episodes=CLONE_EPISODES), engines)
        if clones.fitness.max() - clones.fitness.min() > 1e-4:
            return None
    run = split_generation(name)[0] if isinstance(name, str) else None
    firsts = [f"{run}@1"] if run and expand(run).is_dir() else []
    untrained = replace(subject, label="its untrained policy", genome=subject.policy.first_genome())
    return _first_to_meet(subject, firsts, catalog) or untrained


def _first_to_meet(subject: Subject, names: list[str], catalog: Catalog) -> Subject | None:
    for name in names:
        with suppress(UserError):  # as for a run whose log of champions is gone
            # In the subject's world, which the user may have named in order to trust it.
            world = {"env": subject.to_stored(catalog).layer["env"]}
            [opponent], _ = load_subjects([name], world, catalog)
            require_meeting(subject, opponent)
            return opponent
    return None
