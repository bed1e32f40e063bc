import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from combiner.conformal import (
    ConformalClassifier,
    FullConformalRegressor,
    InductiveConformalRegressor,
    PosteriorMeasure,
    RidgeConformalRegressor,
)


@pytest.mark.parametrize(
    "predictor",
    [
        RidgeConformalRegressor(),
        FullConformalRegressor(),
        InductiveConformalRegressor(),
        ConformalClassifier(),
        ConformalClassifier(PosteriorMeasure(GaussianNB()), inductive=True),
    ],
    ids=repr,
)
def test_scikit_learn_accepts(predictor):
    results = check_estimator(predictor, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
