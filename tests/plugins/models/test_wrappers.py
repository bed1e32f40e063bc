import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit

import combiner
from combiner import make_model
from combiner.engine.default_pool import default_pool


def test_a_log_target_is_a_power_law_with_the_right_mean():
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 1))
    y = np.exp(X[:, 0] + random.normal(0, 0.5, len(X)))
    model = make_model("log_target", estimator=LinearRegression()).fit(X, y)
    assert_allclose(model.predict([[0], [1]]), np.exp(np.array([0, 1]) + 0.5**2 / 2), rtol=0.03)


def cities(effect):
    random = np.random.default_rng(0)
    city = random.integers(300, size=3000)
    y = effect * random.normal(size=300)[city] + random.normal(size=3000)
    return pd.DataFrame({"city": city.astype(str), "size": random.normal(size=3000)}), y


def test_mean_targets_carry_a_category_of_many_levels():
    X, y = cities(effect=3)
    model = make_model("target_encoded", estimator="ridge", random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.8
    unseen = model.predict(X.assign(city="new"))
    assert unseen.mean() == pytest.approx(y[:2000].mean(), abs=0.1)


def test_mean_targets_do_not_leak_noise_into_training():
    X, y = cities(effect=0)
    model = make_model("target_encoded", estimator="ridge", random_state=0).fit(X[:2000], y[:2000])
    # With each row's own target in its mean, the slope would be near 1.
    assert abs(model.estimator_.coef_[-1]) < 0.25


@pytest.mark.parametrize(
    "cv", [KFold(4), TimeSeriesSplit(3, test_size=5)], ids=["folds", "forward"]
)
def test_a_fold_mean_averages_the_folds_models_if_they_saw_every_row(cv, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(80, 3)), random.normal(size=80)
    member = make_model("fold_mean", estimator=LinearRegression())
    model = combiner.Combiner([member], cv=cv, correct_bias=False).fit(X, y)
    seen = [train for train, _ in cv.split(X)] if isinstance(cv, KFold) else [slice(None)]
    expected = np.mean([LinearRegression().fit(X[r], y[r]).predict(X) for r in seen], axis=0)
    combiner.save(model, tmp_path / "model")
    assert_allclose(combiner.load(tmp_path / "model").predict(X), expected)


def test_the_default_pool_follows_the_table():
    def pool(X, y):
        return dict(default_pool(X, y, len(y)))

    X, y = cities(effect=1)
    assert "log_rbf" in pool(X, np.exp(y)) and "log_rbf" not in pool(X, y)
    assert type(pool(X, y)["network"].estimator) is type(make_model("target_encoded"))
    assert set(pool(np.zeros((10**6, 1)), np.zeros(10**6))) == {
        "ridge",
        "forest",
        "rbf",
        "boosting",
    }


@pytest.mark.usefixtures("fresh_registry")
def test_a_wrapper_takes_a_name_that_only_this_process_knows():
    class Mine:
        @combiner.hookimpl
        def combiner_models(self):
            yield combiner.Plugin("mine", "A line", LinearRegression)

    combiner.register(Mine())
    X = np.random.default_rng(0).normal(size=(60, 2))
    member = make_model("log_target", estimator="mine")
    model = combiner.Combiner([member], correct_bias=False, n_jobs=2).fit(X, np.exp(X[:, 0]))
    assert_allclose(model.predict(X), np.exp(X[:, 0]))
