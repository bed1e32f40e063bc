import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from combiner.conformal import (
    ConformalClassifier,
    NearestNeighbourMeasure,
    NetworkMeasure,
    PosteriorMeasure,
)


def blobs(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=n_rows)
    return rng.normal(size=(n_rows, 2)) + 2.5 * np.eye(3, 2)[codes], np.array([*"abc"])[codes]


class SlowNeighbour:
    """The nearest-neighbour measure as a user might write it."""

    def fit(self, X, y):
        self.examples = list(zip(X, y, strict=True))

    def nonconformity(self, X, y):
        return [self.score(x, label) for x, label in zip(X, y, strict=True)]

    def score(self, x, label):
        distances = [(np.linalg.norm(x - point), known) for point, known in self.examples]
        same = min((d for d, known in distances if known == label), default=np.inf)
        other = min((d for d, known in distances if known != label), default=np.inf)
        return 1.0 if same == other else np.inf if other == 0 else same / other


@pytest.mark.parametrize("inductive", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_nearest_neighbour_p_values_equal_brute_force(seed, inductive):
    rng = np.random.default_rng(seed)
    # A coarse lattice and rare labels bring duplicates, ties, and classes of one row or none.
    X, y = rng.integers(3, size=(16, 2)) / 10, rng.choice(3, 16, p=[0.6, 0.3, 0.1])
    tau, p = rng.random(4), []
    for measure in (NearestNeighbourMeasure(), SlowNeighbour()):
        model = ConformalClassifier(measure, inductive=inductive, deleted=True, random_state=0)
        model.fit(X[: 1 + seed], y[: 1 + seed], classes=range(4))
        p.append(model.partial_fit(X[1 + seed : 12], y[1 + seed : 12]).p_values(X[12:], tau=tau))
        assert_allclose(model.p_value(X[12:], y[12:], tau=tau), p[-1][range(4), y[12:]])
    assert_allclose(*p)


def test_the_full_bayesian_p_value_counts_labels_that_are_no_likelier():
    X, y = blobs(30)
    p = ConformalClassifier(PosteriorMeasure(GaussianNB())).fit(X[1:], y[1:]).p_values(X[:1])[0]
    for column, y[0] in enumerate("abc"):
        own = GaussianNB().fit(X, y).predict_proba(X)[y[:, None] == [*"abc"]]
        assert p[column] == pytest.approx(np.mean(own <= own[0]))


def test_the_network_measure_follows_its_formula():
    class Outputs(BaseEstimator):
        def fit(self, X, y):
            return self

        def predict_proba(self, X):
            return X

    outputs, y = np.array([[0.5, 0.2, 0.9], [0, 1, 0], [0, 0, 0]]), np.array([0, 2, 1])
    assert_allclose(
        NetworkMeasure(Outputs(), 0.5).fit(outputs, y).nonconformity(outputs, y), [1.1, 2, 0]
    )
    assert_allclose(
        NetworkMeasure(Outputs()).fit(outputs, y).nonconformity(outputs, y), [2.2, np.inf, 1]
    )


def test_gamma_changes_nothing_when_the_outputs_sum_to_one():
    X, y = blobs(200)
    measures = [NetworkMeasure(GaussianNB(), gamma) for gamma in (0, 1)]
    first, *others = (
        ConformalClassifier(measure, inductive=True, random_state=0).fit(X, y).p_values(X + 0.1)
        for measure in [*measures, PosteriorMeasure(GaussianNB())]
    )
    assert_allclose(others, [first, first])


@pytest.mark.parametrize("inductive", [False, True])
def test_outcomes_are_counted_and_errors_come_at_the_promised_rate(inductive):
    (X, y), (fresh, truth) = blobs(1500), blobs(600, seed=1)
    model = ConformalClassifier(inductive=inductive, random_state=0)
    model.fit(pd.DataFrame(X), pd.Series(y, dtype="category", index=range(1500, 0, -1)))
    for level, common in [(0.95, "multiple"), (0.6, "empty")]:
        sets = [set(model.classes_[row]) for row in model.predict_set(fresh, level)]
        counts = model.count_outcomes(fresh, truth, level)
        assert counts == {
            "rows": 600,
            "errors": sum(label not in found for label, found in zip(truth, sets, strict=True)),
            "multiple": sum(len(found) > 1 for found in sets),
            "empty": sets.count(set()),
        }
        assert counts[common] > 60
        assert counts["errors"] / 600 == pytest.approx(1 - level, rel=0.2, abs=0.025)


@pytest.mark.parametrize("measure", [None, PosteriorMeasure(GaussianNB())])
def test_a_class_missing_from_calibration_is_still_predicted(measure):
    (X, y), (held_out, labels) = blobs(300), blobs(300, seed=1)
    model = ConformalClassifier(measure, inductive=True, calibration_size=0).fit(X, y)
    model.conformalize(held_out[labels != "b"], labels[labels != "b"])
    assert_array_equal(model.predict_set([[-1, 5]]), [[False, True, False]])


def test_a_common_class_missing_from_training_is_never_ruled_out():
    (X, y), (held_out, labels) = blobs(300), blobs(300, seed=1)
    model = ConformalClassifier(PosteriorMeasure(GaussianNB()), inductive=True, calibration_size=0)
    model.fit(X[y != "b"], y[y != "b"]).conformalize(held_out, labels)
    assert model.predict_set(X)[:, 1].all()


def test_too_few_rows_keep_every_label_and_say_so():
    X, y = blobs(8)
    with pytest.warns(UserWarning, match="at least 9 training rows"):
        assert ConformalClassifier().fit(X, y).predict_set(X).all()


def test_bad_requests_are_refused():
    X, y = blobs(400)
    with pytest.raises(TypeError, match="predict_proba"):
        ConformalClassifier(PosteriorMeasure(LinearSVC())).fit(X, y)
    with pytest.raises(TypeError, match=r"such as PosteriorMeasure\(classifier\)"):
        ConformalClassifier(GaussianNB()).fit(X, y)
    with pytest.raises(ValueError, match="gamma must be"):
        ConformalClassifier(NetworkMeasure(GaussianNB(), -1), inductive=True).fit(X, y)
    with pytest.raises(ValueError, match="above max_fits"):
        ConformalClassifier(PosteriorMeasure(GaussianNB()), deleted=True).fit(X, y).p_values(X)
    with pytest.raises(ValueError, match="inductive=True"):
        ConformalClassifier().fit(X, y).conformalize(X, y)
