from scripts import snake_results


def test_seeds_are_trained_scored_and_summed_up():
    first = snake_results.result(["stop.generations=3"], seed=0, episodes=10)
    assert first.generations == 3 and first.steps > 0 and first.meals < 10
    results = [first._replace(meals=meals) for meals in (90, 20, 70)]
    assert snake_results.summary(results) == "Meals: median 70.0, worst 20.0, best 90.0"
