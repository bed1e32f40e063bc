"""Sparse matrices and lists of texts as X. The reviews are simulated."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from combiner import Column, Combiner, compare, load, save
from combiner.report import write_report


def reviews(rows, seed=0):
    """Texts on four topics. The score depends on the topic, and on many rare words."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=400)
    topics = random.integers(4, size=rows)
    words = (100 * topics[:, None] + random.geometric(0.03, (rows, 12))) % 400
    y = topics + 0.4 * effects[words].sum(axis=1) + random.normal(0, 0.5, rows)
    return [" ".join(f"w{word}" for word in row) for row in words], y


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def text_ridge():
    return make_pipeline(TfidfVectorizer(), Ridge(0.3))


@pytest.fixture(scope="module")
def matrices():
    (texts, y), (new, y_new) = reviews(600), reviews(2000, seed=1)
    words = TfidfVectorizer().fit(texts)
    return words.transform(texts), y, words.transform(new), y_new


@pytest.mark.slow
@pytest.mark.parametrize("form", ["sparse", "list", "series"])
def test_the_default_pool_matches_a_ridge_and_its_claims_hold(form, matrices, tmp_path):
    (X, y), (X_new, y_new) = reviews(600), reviews(2000, seed=1)
    peer = rmse(text_ridge().fit(X, y), X_new, y_new)
    X, X_new = {"sparse": matrices[::2], "list": (X, X_new), "series": map(pd.Series, (X, X_new))}[
        form
    ]
    model = Combiner(random_state=0).fit(X, y)
    board = model.evaluate(X_new, y_new)
    assert board.loc["combination", "rmse"] < 1.05 * peer
    assert board.loc["combination", "coverage"] > 0.87
    assert board.loc["combination", "rmse"] < 1.05 * model.leaderboard().loc["combination", "rmse"]
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_table(X_new), model.predict_table(X_new))
    assert len(model.diagnose(X_new)) < 20 and len(model.explain(X_new[:2]))
    write_report(model, tmp_path / "report.html", rows=(X_new, y_new))


def test_members_get_the_matrix_as_it_is_or_else_the_view(matrices):
    X, y, X_new, y_new = matrices
    frozen = Ridge().fit(X_new, y_new)
    members = [Ridge(), "ridge", HistGradientBoostingRegressor(max_iter=5), FrozenEstimator(frozen)]
    model = Combiner([*zip("abcd", members, strict=True)], random_state=0).fit(X, y)
    said = model.explain(X_new[:5]).pivot(index="row", columns="member", values="prediction")
    assert_allclose(said[["a", "b"]].T, [Ridge().fit(X, y).predict(X_new[:5])] * 2)
    assert_allclose(said["d"], frozen.predict(X_new[:5]))
    assert model.named_estimators_["c"].n_features_in_ < 100
    for same in (X_new[:5].tocoo(), sparse.csc_array(X_new[:5]), X_new[:5].toarray()):
        assert_allclose(model.predict(same), model.predict(X_new[:5]))
    with pytest.raises(ValueError, match="features"):
        model.predict(X_new[:, 1:])
    with pytest.raises(ValueError, match="fitted on a sparse matrix"):
        model.predict(["a text"])


def test_a_member_vectorises_the_texts_and_a_gap_is_an_empty_text():
    texts, y = reviews(200)
    model = Combiner([text_ridge()], correct_bias=False).fit(texts, y)
    assert_allclose(
        model.predict([texts[0], None]), text_ridge().fit(texts, y).predict([texts[0], ""])
    )


@pytest.mark.parametrize("name", ["bagv", "cnk", "dens", "lcv", "sevar", "sebias", "local_error"])
def test_reliability_estimators_take_both_forms(name):
    texts, y = reviews(60)
    for member, X in ((text_ridge(), texts), (Ridge(), TfidfVectorizer().fit_transform(texts))):
        model = Combiner([member], reliability=[name], cv=2, rule="mean").fit(X[:20], y[:20])
        assert np.isfinite(model.predict_reliability(X[20:22])).all(axis=None)


@pytest.mark.slow
def test_it_works_after_a_column_transformer_and_in_compare():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"area": random.uniform(20, 150, 900), "street": random.integers(0, 90, 900)})
    y = 10 * np.abs(X["area"] - 80) + 30 * (X["street"] % 7) + random.normal(0, 10, 900)
    columns = make_column_transformer((OneHotEncoder(), ["street"]), remainder="passthrough")
    model = make_pipeline(columns, Combiner(["ridge", "boosting"], random_state=0))
    assert rmse(model.fit(X[:700], y[:700]), X[700:], y[700:]) < 0.4 * y.std()
    matrix = columns.transform(X)
    assert sparse.issparse(matrix)
    assert not compare(matrix, y, estimators=["ridge", "tree"], rules=["auto"], splits=2).failures


def test_what_needs_a_table_says_so(matrices):
    for model in (Combiner([Column(0)]), Combiner(["ridge"], time=0)):
        with pytest.raises(ValueError, match="need X to be a table"):
            model.fit(*matrices[:2])


def test_a_wide_matrix_of_noise_is_never_made_dense_and_shows_no_gain():
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 100_000), density=2e-4, rng=random, format="csr")
    y = random.normal(size=3000)
    tracemalloc.start()
    model = Combiner(["ridge", "knn"], random_state=0).fit(X[:1000], y[:1000])
    board, peak = model.evaluate(X[1000:], y[1000:]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000 * 100_000 / 3
    assert board.loc["combination", "coverage"] == pytest.approx(0.9, abs=0.03)
    assert not model.leaderboard().loc["combination", "locality_helped"]
