import numpy as np
import pytest
from matplotlib.figure import Figure

from combiner import report
from combiner.report.drawing import labels
from combiner.report.findings import cross_covered, find
from combiner.simulation.unseen import LEVELS

PLOTS = [name for name in report.__all__ if name.startswith("plot_")]


@pytest.mark.parametrize("name", [name for name in PLOTS if name.endswith("_over_time")])
def test_a_plot_over_time_needs_times(source, name):
    with pytest.raises(ValueError, match="no times"):
        getattr(report, name)(source)


@pytest.mark.parametrize("name", [name for name in PLOTS if not name.endswith("_over_time")])
def test_a_plot_draws_on_the_axes_it_is_given(source, name):
    ax = Figure().subplots()
    assert getattr(report, name)(source, ax=ax) is ax and ax.has_data()


def test_the_map_finds_the_feature_and_shows_each_expert_at_home_in_its_units(source):
    ax = report.plot_trust_map(source)
    assert ax.get_xlabel() == "<script>"
    places = {marks.get_label(): marks.get_offsets()[:, 0] for marks in ax.collections}
    low = places.pop(" _low")
    (high,) = places.values()
    assert np.mean(low < 50) > 0.9 and np.mean(high > 50) > 0.9
    assert len(ax.get_legend().get_texts()) == 2


def test_stacked_weights_are_the_means_in_each_category(model):
    rows = find(model).rows
    means = rows.weights.groupby(rows.features["town"]).mean()
    heights = [bar.get_height() for bar in report.plot_weights(model, "town").patches]
    assert sorted(heights) == pytest.approx(sorted(means.to_numpy().ravel()))


def test_an_unknown_feature_is_refused(model):
    with pytest.raises(ValueError, match="no feature 'size'"):
        report.plot_weights(model, "size")


def test_coverage_is_judged_by_a_calibration_on_other_groups(model):
    held_out, reference = model.chain_.held_out_, model.chain_.evidence_.reference
    scores = held_out.distribution.scores(reference.y)
    groups = np.arange(len(scores)) % 5
    covered = cross_covered(scores + 100 * (groups == 0), groups)
    # Had the wild group set its own calibration, three quarters of it would be inside at 95%.
    assert not covered[groups == 0].any()
    assert cross_covered(scores, reference.groups).mean(axis=0) == pytest.approx(LEVELS, abs=0.03)


def test_long_names_stay_apart():
    names = [f"gradient_boosting_depth_{depth}_seed_2024" for depth in (3, 5, 15)]
    assert len(set(labels(names))) == 3 and max(map(len, labels(names))) <= 22
