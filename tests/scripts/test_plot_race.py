import pytest

import neuroevo

pytest.importorskip("matplotlib")
from scripts import plot_race


def test_the_plots_show_learnt_curves_targets_and_race_times():
    figure = plot_race.plot([neuroevo.load("baseline:rookie", "env.races=3")], seasons=2, seed=0)
    driver, season = figure.subfigs
    closed, _, targets = driver.axes
    true, learnt, points = closed.lines[6:9]  # the full throttle's
    assert len(points.get_xdata()) > 20
    assert learnt.get_ydata()[80:250] == pytest.approx(true.get_ydata()[80:250], abs=3)
    assert targets.lines[-1].get_label() == "target, any wall"
    assert list(season.axes[0].lines[0].get_xdata()) == [1, 2, 3]


def test_another_worlds_subject_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        plot_race.main(["baseline:shortest", "-o", str(tmp_path / "race.png")])
    assert "baseline:shortest does not drive in env=race" in capsys.readouterr().err
