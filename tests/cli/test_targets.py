"""Losses, bounds and distributions on the command line."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from combiner import Combiner

FIT = ("--target", "price", "--models", "ridge,tree")


@pytest.fixture
def table(flats, tmp_path):
    flats[["area", "price"]].to_csv(tmp_path / "flats.csv", index=False)
    return tmp_path / "flats.csv"


def test_the_command_line_answers_as_python_does(table, tmp_path, succeeds):
    model = tmp_path / "model"
    fitted = succeeds("fit", table, *FIT, "--loss", "poisson", "--bounds", "30,", "-o", model)
    assert fitted.stdout.count("mean poisson") == 2  # in the leaderboard and the verdict
    assert "mean poisson" in succeeds("evaluate", model, table).stdout
    printed = succeeds("predict", model, table, "--quantiles", "0.1,0.5", "--above", 150).stdout
    X = pd.read_csv(table)
    twin = Combiner(["ridge", "tree"], loss="poisson", bounds=(30, None), random_state=0)
    expected = twin.fit(X[["area"]], X["price"]).predict_table(X, quantiles=[0.1, 0.5], above=150)
    found = pd.read_csv(io.StringIO(printed))
    assert list(found)[4:] == ["quantile_0.1", "quantile_0.5", "above_150"]
    assert_allclose(found, expected, rtol=1e-6)


def test_compare_takes_a_loss(table, succeeds):
    options = "--loss", "absolute_error", "--rule", "auto", "--splits", 2
    assert "Mean loss" in succeeds("compare", table, *FIT, *options).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--loss", "mae"), "Choose from: absolute_error"),
        (("--bounds", "0"), "LOW,HIGH"),
        (("--bounds", "a,b"), "not a valid float"),
        (("--bounds", "5,1"), "must lie below"),
        (("--bounds", "-5,100"), "in row 2 lies outside"),
    ],
)
def test_mistakes_are_refused(table, tmp_path, refuses, options, message):
    assert message in refuses("fit", table, *FIT, *options, "-o", tmp_path / "model")


def test_compare_tries_additions(table, succeeds):
    options = "--add-models", "knn", "--add-reliability", "cnk", "--rule", "auto", "--splits", 2
    printed = succeeds("compare", table, *FIT, *options).stdout
    assert "Adding the model knn" in printed and "Adding the estimator cnk" in printed
