from functools import partial

import numpy as np
import pandas as pd
import pytest

from combiner import Column, compare
from combiner.simulation import SCENARIOS, Dataset


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_is_seeded_and_its_noise_is_centred_on_the_truth(name):
    first, again, other = (SCENARIOS[name](np.random.default_rng(seed)) for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first.X, again.X)
    assert not np.allclose(first.y, other.y)
    noise = first.y - first.truth
    assert abs(noise.mean()) < 4 * noise.std() / np.sqrt(len(noise))


def test_the_catalyst_has_the_talks_design_and_the_search_climbs():
    data = SCENARIOS["catalyst"](np.random.default_rng(0))
    assert data.X.shape == (7 * 92, 13) and data.X.select_dtypes("number").shape[1] == 11
    assert list(data.test) == list(range(6 * 92, 7 * 92))
    assert data.truth[data.test].mean() > data.truth[:92].mean() + data.truth[:92].std()


def test_a_plain_function_is_a_scenario():
    def halves(random):
        x, truth = random.uniform(-1, 1, 400), random.normal(0, 3, 400)
        X = pd.DataFrame({"x": x, "left": truth + (x > 0), "right": truth + (x < 0)})
        X[["left", "right"]] += random.normal(0, 0.01, (400, 2))
        members = [Column("left"), Column("right")]
        test = np.arange(400) >= 300
        return Dataset(X=X, y=truth, truth=truth, regions=x > 0, test=test, estimators=members)

    comparison = compare(scenario=halves, rules=["ds"], splits=3, random_state=0)
    summary = comparison.summary()
    assert summary.loc[("oracle", "oracle"), "rmse"] == pytest.approx(0.01, rel=0.15)
    assert summary.loc[("rule", "global"), "regret"] == pytest.approx(0.49, abs=0.02)
    assert comparison.locality_helped and comparison.overlap == 0
    assert "simulated" in comparison.design and len(comparison.unseen.weights) == 300


def test_unknown_and_malformed_scenarios_are_refused():
    with pytest.raises(ValueError, match="Choose from: regional_experts"):
        compare(scenario="regional")
    with pytest.raises(TypeError, match="must return"):
        compare(scenario=lambda random: None)


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_runs_and_the_oracle_beats_global_weights(name):
    comparison = compare(scenario=name, rules=["auto"], splits=2, random_state=0)
    assert not comparison.failures
    assert comparison.summary().loc[("oracle", "oracle"), "gain"] > -0.002


@pytest.mark.slow
def test_auto_closes_most_of_the_gap_to_the_oracle_with_regional_experts():
    comparison = compare(scenario="regional_experts", rules=["auto"], splits=5, random_state=0)
    regret = comparison.summary().loc["rule", "regret"]
    assert 1 - regret["auto"] / regret["global"] >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("fresh_draws", [False, True])
def test_the_null_scenario_claims_a_gain_in_at_most_one_run_in_twenty(fresh_draws):
    small, claims = partial(SCENARIOS["null"], rows=200), 0
    for run in range(20):
        data = small(np.random.default_rng(run))
        X, y, _ = data.training()
        rows = {"scenario": small} if fresh_draws else {"X": X, "y": y}
        options = {"estimators": data.estimators, "rules": ["auto"], "splits": 4}
        claims += compare(**rows, **options, random_state=run).locality_helped
    assert claims <= 1
