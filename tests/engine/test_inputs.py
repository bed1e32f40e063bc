"""Awkward tables and targets, under the default rule."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import TimeSeriesSplit
from sklearn.multioutput import MultiOutputRegressor

from combiner import Combiner


def combiner(members=("ridge", "tree"), **options):
    return Combiner(members and list(members), random_state=0, **options)


AWKWARD = {
    "constant target": lambda X, y: (X, np.full(len(y), 3.0)),
    "zero target": lambda X, y: (X, np.zeros(len(y))),
    "two-valued target": lambda X, y: (X, y > 1.5),
    "constant columns": lambda X, y: (np.ones_like(X), y),
    "a missing column": lambda X, y: (np.c_[X, np.full(len(y), np.nan)], y),
    "more columns than rows": lambda X, y: (np.random.default_rng(0).random((35, 80)), y[:35]),
    "ten rows": lambda X, y: (X[:10], y[:10]),
    "all rows twice": lambda X, y: (np.vstack([X, X]), np.tile(y, 2)),
    "a wild target": lambda X, y: (X, np.append(y[1:], 1e12)),
}


@pytest.mark.filterwarnings(
    "error", "ignore:Left out, as empty", "ignore:.*repeat others", "ignore:.*wild"
)
@pytest.mark.parametrize("members", [("ridge", "tree"), ("ridge", "ridge"), ("tree",), None])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_give_finite_answers(curve, case, members):
    X, y = AWKWARD[case](curve[0][:50], curve[1][:50])
    table = combiner(members).fit(X, y).predict_table(X, weights=True)
    assert np.isfinite(table).all(axis=None)
    assert (table.lower <= table.upper).all()
    if case != "two-valued target":  # There a row may be 95% sure of 0, and its mean above that.
        assert (table.lower <= table.prediction).all() and (table.prediction <= table.upper).all()
    assert_allclose(table.filter(like="weight_").sum(axis=1), 1)
    if not np.ptp(y.astype(float)):
        assert_allclose(table.prediction, y, atol=1e-6)


@pytest.mark.parametrize(
    "dtype", ["float32", "int64", "Int64", "Float64", "int64[pyarrow]", object]
)
def test_any_type_of_number_gives_the_same_result(curve, dtype):
    X, y = pd.DataFrame((10 * curve[0][:60]).round()), curve[1][:60]
    typed = X.astype(int).astype(dtype)
    before = typed.copy()
    assert_allclose(combiner().fit(typed, y).predict(typed), combiner().fit(X, y).predict(X))
    pd.testing.assert_frame_equal(typed, before)


def test_read_only_arrays_work(curve):
    X, y, _ = curve
    X.flags.writeable = y.flags.writeable = False
    assert combiner().fit(X, y).score(X, y) > 0.9


def test_a_series_is_read_by_position(mixed_table):
    X, y = mixed_table
    relabelled = y.set_axis(y.index[::-1])
    assert_allclose(combiner().fit(X, relabelled).predict(X), combiner().fit(X, y).predict(X))


def test_bad_input_is_refused_with_its_cause(curve):
    X, y, _ = curve
    for arguments, message in [
        ((X, np.append(y[1:], np.nan)), "y contains NaN"),
        ((X, np.c_[y, y]), "MultiOutputRegressor"),
        ((X, y[1:]), "200 rows but y has 199"),
        ((sparse.csr_array(np.full(X.shape, np.inf)), y), "infinity"),
        ((pd.DataFrame({"a": np.inf, "b": y}), y), "'a' holds infinity"),
        ((pd.DataFrame(X, columns=list("aab")), y), "several columns named"),
        ((np.zeros((2, 10_001)), y[:2]), "limit is 10,000"),
        ((X, y, -np.ones(len(y))), "Negative values"),
        ((X, y, None, [None] * len(y)), "groups is missing"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            combiner().fit(*arguments)


def test_a_column_of_targets_is_accepted_and_several_work_when_wrapped(curve):
    X, y, fresh = curve
    expected = combiner().fit(X, y).predict(fresh)
    with pytest.warns(DataConversionWarning):
        assert_allclose(combiner().fit(X, y[:, None]).predict(fresh), expected)
    both = MultiOutputRegressor(combiner()).fit(X, np.c_[y, -y]).predict(fresh)
    assert_allclose(both[:, 0], expected)


def test_a_column_that_was_empty_may_hold_anything_later(mixed_table):
    X, y = mixed_table
    model = combiner().fit(X.assign(note=None), y)
    assert_allclose(model.predict(X.assign(note="new")), model.predict(X.assign(note=None)))


def test_a_level_that_no_held_out_row_had_gets_an_ordinary_error(curve):
    X = pd.DataFrame(curve[0]).add_prefix("x").assign(era=["old"] * 20 + ["new"] * 180)
    model = combiner(cv=TimeSeriesSplit(3)).fit(X, curve[1])
    assert model.predict_error(X).max() < curve[1].std() * 2
