import numpy as np
import pytest
from scipy import stats

from combiner.simulation import measures
from combiner.simulation.statistics import paired_gain
from combiner.simulation.verdicts import Gain, say_gain


def test_fresh_draws_give_the_paired_t_test():
    scores, baseline = np.random.default_rng(0).uniform(1, 2, (2, 12))
    gain, low, high, p_value = paired_gain(scores, baseline, overlap=0)
    peer = stats.ttest_rel(baseline, scores)
    assert gain == pytest.approx(1 - scores.mean() / baseline.mean())
    assert p_value == pytest.approx(peer.pvalue)
    assert [low, high] == pytest.approx(np.array(peer.confidence_interval()) / baseline.mean())


def test_overlap_widens_the_interval_by_nadeau_and_bengios_factor():
    scores, baseline = np.random.default_rng(1).uniform(1, 2, (2, 10))
    plain, corrected = (paired_gain(scores, baseline, overlap) for overlap in (0, 0.25))
    assert (corrected[2] - corrected[1]) / (plain[2] - plain[1]) == pytest.approx(np.sqrt(3.5))


def test_rounding_is_no_gain_and_one_split_has_no_interval():
    baseline = np.array([1.0, 2.0, 3.0])
    assert paired_gain(baseline - 1e-15, baseline, 0.25) == (0, 0, 0, 1)
    gain, *sureness = paired_gain(np.array([0.5, np.nan, np.nan]), baseline, 0)
    assert gain == 0.5 and np.isnan(sureness).all()


@pytest.mark.parametrize(
    ("gain", "helped", "words"),
    [
        (0.12, True, "helped: its error (RMSE) was 12.0% lower"),
        (0.02, False, "did not clearly help"),
        (-0.03, False, "did not help: its error (RMSE) was 3.0% higher"),
        (0.0, False, "did not help: its error (RMSE) was the same"),
    ],
)
def test_the_sentence_follows_the_numbers(gain, helped, words):
    assert words in say_gain(Gain(gain, gain, helped, helped, 0.5), "p = 0.5", "RMSE")


def test_a_gain_from_even_weights_is_not_credited_to_locality():
    assert "Local" not in say_gain(Gain(0.1, 0.1, True, True, 0.0), "p = 0.01", "RMSE")


def test_interval_quality_by_hand():
    bounds = np.array([[0.0, 2.0], [0.0, 2.0], [1.0, 6.0]])
    quality = measures.interval_quality(np.array([2.0, 3.0, -1.0]), bounds, 0.8)
    assert quality == pytest.approx({"coverage": 1 / 3, "width": 3, "interval_score": 3 + 10})


def test_error_correlation_is_spearmans_with_the_size_of_the_error():
    scores, errors = np.random.default_rng(2).normal(size=(2, 50, 2))
    scores[:5, 0] = np.nan
    peer = [stats.spearmanr(scores[:, j], abs(errors[:, j]), nan_policy="omit")[0] for j in (0, 1)]
    assert measures.error_correlation(scores, errors) == pytest.approx(np.mean(peer))


def test_the_oracle_recovers_each_regions_weights():
    predictions, regions = np.random.default_rng(3).normal(size=(60, 2)), np.arange(60) % 2
    truth = np.where(regions, predictions @ [0.3, 0.7], predictions[:, 0])
    assert measures.oracle_prediction(predictions, truth, regions) == pytest.approx(truth, abs=1e-5)
