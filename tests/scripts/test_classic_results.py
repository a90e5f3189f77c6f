import pytest

from scripts import classic_results, gymnasium_results


@pytest.mark.parametrize(("name", "population"), [("xor", 150), ("blind", 12)])
def test_the_recipes_solve_their_tasks_and_whole_generations_count(name, population):
    effort = classic_results.effort(classic_results.TASKS[name].words, seed=0)
    assert effort.solved and effort.evaluations == population * effort.generations


def test_an_unsolved_seed_is_reported_as_such():
    effort = classic_results.effort(["env=double_pole", "stop.generations=1"], seed=0)
    assert "0 of 1 seeds solved" in classic_results.report("poles", [effort])


def test_a_twin_is_trained_and_scored_in_gymnasium():
    assert gymnasium_results.real_score("mountain_car", 0, ["stop.generations=30"], 20) > -110
