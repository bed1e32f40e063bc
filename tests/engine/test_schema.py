"""However a later table is typed, ordered or spelt, it gets the answer of the clean one."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import combiner
from combiner import Column, Combiner


def quick(members=("ridge", "tree")):
    return Combiner(list(members), rule="global", reliability=[], random_state=0)


def through_a_file(X):
    return pd.read_csv(io.StringIO(X.to_csv(index=False)))


RETYPED = {
    "reordered": lambda X: X[X.columns[::-1]],
    "with more columns": lambda X: X.assign(extra="12 kg"),
    "renamed loosely": lambda X: X.rename(columns=lambda name: f" {name.upper()}"),
    "records": lambda X: X.to_dict("records"),
    "read from a file": through_a_file,
    "all text": lambda X: X.astype(object).map(str),
    "respelt": lambda X: X.assign(town=X["town"].str.upper() + " ", grade=X["grade"].str.title()),
    "other categories": lambda X: X.assign(
        grade=X["grade"].cat.set_categories(["x", "low", "high"])
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", RETYPED)
def test_a_retyped_table_gets_the_same_answer_before_and_after_saving(mixed_table, form, tmp_path):
    X, y = mixed_table
    model = quick().fit(X, y)
    combiner.save(model, tmp_path / "model")
    for each in (model, combiner.load(tmp_path / "model")):
        assert_allclose(each.predict(RETYPED[form](X)), model.predict(X))


class Strict(BaseEstimator):
    """Takes only the types of its training table, as a booster does."""

    def fit(self, X, y):
        self.types_ = X.dtypes
        return self

    def predict(self, X):
        pd.testing.assert_series_equal(X.dtypes, self.types_)
        return X["grade"].cat.codes + X["code"].cat.codes + X["rooms"]


def test_a_member_gets_each_column_in_its_type_at_fit(mixed_table):
    X, y = mixed_table
    count = np.arange(len(X))
    X = X.assign(
        rooms=count % 4,
        code=pd.Categorical(count % 3 * 10, [20, 0, 10], ordered=True),
        flag=count % 2 == 0,
        zoned=X["day"].dt.tz_localize("Asia/Tokyo"),
    )
    model = quick([Strict()]).fit(X, y)
    as_read = through_a_file(X).astype({"rooms": float, "flag": float})
    assert_allclose(model.predict(as_read), model.predict(X))


def test_codes_are_known_without_their_leading_zeros(curve):
    X, y = pd.DataFrame({"a": curve[0][:, 0], "code": np.resize(["007", "012"], 200)}), curve[1]
    model = quick().fit(X, y + 5 * (X["code"] == "007"))
    assert_allclose(model.predict(through_a_file(X)), model.predict(X))


def test_labels_that_are_not_text_are_matched_too(curve):
    X, y = pd.DataFrame(curve[0]), curve[1]
    model = quick().fit(X, y)
    assert_allclose(model.predict(X[[2, 1, 0]]), model.predict(X))


def test_what_cannot_be_matched_or_read_is_refused_by_name(mixed_table):
    X, y = mixed_table
    model = quick().fit(X, y)
    for table, message in [
        (X.drop(columns="town"), "no column 'town'"),
        (X.rename(columns={"town": "twon"}), "Near names: 'twon'"),
        (X.assign(size="large"), "'size' must hold numbers: 'large'"),
        (X.assign(day="01/02/2021"), "'day' must hold dates: '01/02/2021'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)


def test_identifiers_are_left_out_and_need_not_come_again(mixed_table):
    X, y = mixed_table
    keys = {"Unnamed: 0": range(150), "name": [f"flat {n}" for n in range(150)], "blank": None}
    with pytest.warns(UserWarning, match="Left out") as caught:
        model = quick().fit(X.assign(**keys), y)
    assert all(any(name in str(w.message) for w in caught) for name in keys)
    assert_allclose(model.predict(X), quick().fit(X, y).predict(X))


def test_a_copy_of_the_target_is_named_unless_it_is_a_member(mixed_table, recwarn):
    X, y = mixed_table
    near = X.assign(euros=y + np.resize([1e-4, -1e-4], 150))
    quick([Column("euros")]).fit(near, y)
    assert not recwarn
    with pytest.warns(UserWarning, match="copy of the target: 'euros'"):
        quick().fit(near, y)


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_member_may_still_vectorise_text_that_differs_in_every_row():
    X = pd.DataFrame({"text": [f"{'good' if n % 2 else 'bad'} item{n}" for n in range(100)]})
    y = np.arange(100) % 2 + 0.0
    words = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), Ridge(0.01))
    model = quick([words]).fit(X, y)
    assert_allclose(model.predict([{"text": "good"}, {"text": "bad"}]) > 0.5, [True, False])


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_frozen_member_gets_the_identifiers_only_if_it_takes_them(curve):
    X, y = pd.DataFrame(curve[0]).add_prefix("x"), curve[1]
    keyed = X.assign(id=np.arange(200))
    for seen in (X, keyed):
        ridge = Ridge().fit(seen[:80], y[:80])
        model = quick([FrozenEstimator(ridge)]).fit(keyed[80:], y[80:])
        assert_allclose(model.predict(keyed[80:]), ridge.predict(seen[80:]))
    with pytest.raises(ValueError, match="no column 'id'"):
        model.predict(X)
