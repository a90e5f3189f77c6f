import io
from dataclasses import replace

import pytest
import torch

from neuroevo.search import Outcome
from neuroevo.search.ga import GA
from tests.search.helpers import Driven
from tests.search.test_searchers import generations

SEARCH = GA(32, islands=2, halve_every=2, stall_check=8, replay_elites=False)


def played(curve, trained=False, stop=None):
    """Each generation's genomes, and the notices, where all genomes score what the curve says."""
    scores = iter(curve)
    search = replace(SEARCH, replay_elites=True, elites=2)

    def start():
        origin = torch.zeros(10)
        return Driven(search, lambda own: torch.full((len(own),), next(scores)), origin, trained)

    searcher, genomes, notices = start(), [], {}
    for generation in range(1, len(curve) + 1):
        genomes.append(searcher.advance(generation)[0].clone())
        for notice in searcher.notices():
            notices[generation] = notice
        if generation == stop:
            torch.save(searcher.state_dict(), file := io.BytesIO())
            searcher = start()
            searcher.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return genomes, notices


def has_elite_of(later, earlier):
    return bool((earlier == later[0]).all(1).any())


SLOWING = [0.0, 4, 6, 7, 8, 9, 10, 11]
STEADY = [100.0 + generation for generation in range(8)]


def test_a_steady_climb_goes_on_past_a_later_plateau():
    assert played(STEADY + [107.0] * 20)[1] == {}


def test_a_trained_start_is_never_given_up():
    assert played([1.0] * 10, trained=True)[1] == {}


@pytest.mark.parametrize(
    ("second", "winner", "parents"),
    [(STEADY, "second", 16), ([20.0] * 8, "second", 16), ([*map(float, range(8))], "first", 8)],
)
def test_a_slow_climb_gets_one_second_start_and_the_better_goes_on(second, winner, parents):
    genomes, notices = played(SLOWING + second + [0.0] * 20)
    assert list(notices) == [9, 17] and f"The {winner} start did better" in notices[17]
    assert not has_elite_of(genomes[8], genomes[7])
    assert [at for at in (8, 16) if has_elite_of(genomes[16], genomes[at - 1])] == [parents]


@pytest.mark.parametrize("stop", [3, 8, 9, 16, 17])
def test_a_second_start_resumes_exactly(stop):
    curve = SLOWING + [1.0] * 12
    (whole, said), (resumed, repeated) = played(curve), played(curve, stop=stop)
    assert said == repeated and all(map(torch.equal, whole, resumed))


def test_scores_from_before_a_change_of_world_cause_no_fresh_start():
    searcher, _ = generations(SEARCH, lambda own: own[:, 0] * 0, 8)
    searcher.rescore(Outcome(torch.ones(32)))
    searcher.advance(8)
    assert not searcher.notices()
