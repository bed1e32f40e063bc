import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import combiner
from combiner.engine.folds import forward_folds

pytestmark = pytest.mark.usefixtures("folder")

FIT = ("fit", "flats.csv", "--target", "price", "-o", "model")
CHEAP = (*FIT, "--models", "ridge")


def test_the_command_fits_what_python_fits(flats, flats_model):
    X, y = flats.drop(columns="price"), flats["price"]
    expected = combiner.Combiner(["ridge", "tree"], random_state=0).fit(X, y).predict(X)
    np.testing.assert_allclose(combiner.load(flats_model).predict(X), expected)


def test_says_what_it_read_and_how_well_it_did(succeeds):
    result = succeeds(*CHEAP, "--report", "report.html")
    assert "Read flats.csv: 60 rows, 5 columns (2 number, 2 text, 1 date)" in result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()][1:4] == [
        *("ridge", "global", "combination")
    ]
    assert "price" in Path("report.html").read_text(encoding="utf-8")


def test_the_target_is_matched_loosely_if_that_is_unique(flats, succeeds, refuses):
    flats.rename(columns={"price": " price "}).to_csv("flats.csv", index=False)
    succeeds(*CHEAP, "--target", "Price")
    assert "Near names: 'price'" in refuses(*CHEAP, "--target", "prize")
    flats.rename(columns={"area": "PRICE"}).to_csv("flats.csv", index=False)
    assert "'PRICE', 'price'" in refuses(*CHEAP, "--target", "Price")


def test_rows_without_a_target_are_skipped_and_counted(flats, succeeds):
    flats.assign(price=flats["price"].mask(flats.index % 20 == 3)).to_csv("flats.csv", index=False)
    assert "Skipped 3 row(s) with no target, the first in row 5" in succeeds(*CHEAP).stderr


def test_identifiers_and_copies_of_the_target_are_named(flats, succeeds):
    table = flats.assign(
        row=range(60), key=[f"flat {n}" for n in range(60)], euros=flats["price"] * 25, blank=None
    )
    table.to_csv("flats.csv")
    lines = succeeds(*CHEAP).stderr.splitlines()
    notes = {name: line for line in lines for name in line.split("'")[1::2]}
    assert "row number" in notes["row"]
    assert "copy of the target" in notes["euros"]
    assert all("Left out" in notes[name] for name in ("key", "blank", "1", "row"))
    assert combiner.load("model").pool_.schema.encoding.names_ == [*flats.columns[:4], "euros"]
    table.drop(columns=["row", "key"]).assign(blank="now text").to_csv("new.csv", index=False)
    assert (
        succeeds("predict", "model", "new.csv").stdout
        == succeeds("predict", "model", "flats.csv").stdout
    )


def test_dates_that_a_spreadsheet_turned_to_numbers(flats, succeeds):
    days = (flats["sold"] - pd.Timestamp("1899-12-30")).dt.days
    flats.drop(columns="sold").assign(sale_date=days).to_csv("flats.csv", index=False)
    assert "looks like dates (see --dates): 'sale_date'" in succeeds(*CHEAP).stderr
    assert "1 date" in succeeds(*CHEAP, "--dates", "sale_date").stderr


def test_an_ignored_column_is_never_read(flats, succeeds, refuses):
    flats.assign(**{"a, b": ["12 kg"] + ["12"] * 59}).to_csv("flats.csv", index=False)
    assert "'12 kg' in row 2" in refuses(*CHEAP)
    succeeds(*CHEAP, "--ignore", "a, b", "--ignore", "town,sold")
    assert list(combiner.load("model").feature_names_in_) == ["area", "code"]


def test_plugins_take_parameters(succeeds):
    models = "ridge, knn(n_neighbors=3, weights=uniform),knn(n_neighbors=7)"
    succeeds(*FIT, "--models", models, "--rule", "mean", "--reliability", "disagreement")
    model = combiner.load("model")
    assert list(model.named_estimators_)[::2] == ["ridge", "knn(n_neighbors=7)"]
    assert model.get_params()["knn(n_neighbors=7)__n_neighbors"] == 7
    assert (model.predict_weights(model.probe_rows_) == 1 / 3).all(axis=None)


def test_prediction_columns_are_members_whose_names_stay_text(flats, succeeds):
    name = "[red]\x1b[2J:smile:"
    near = flats["price"] + np.resize([0.1, -0.1], 60)
    flats.assign(**{name: near, "far": near + 9}).to_csv("flats.csv", index=False)
    result = succeeds(*FIT, "--prediction-columns", f"{name},far")
    assert "[red]\\x1b[2J:smile:" in result.stdout
    output = pd.read_csv(io.StringIO(succeeds("predict", "model", "flats.csv", "--weights").stdout))
    assert output["weight_far"].max() < 0.1


def test_groups_stay_together_and_are_no_feature(flats, succeeds):
    succeeds(*CHEAP, "--group", "town")
    model = combiner.load("model")
    assert "town" not in model.feature_names_in_
    assert sorted(np.bincount(model.chain_.evidence_.reference.groups)) == sorted(
        flats["town"].value_counts()
    )


@pytest.mark.parametrize(("copied", "groups"), [(60, 60), (2, 118)])
def test_copies_are_held_out_together_but_rows_with_other_targets_are_not(
    flats, succeeds, copied, groups
):
    again = flats.assign(price=flats["price"] + (np.arange(60) >= copied))
    pd.concat([flats, again]).to_csv("flats.csv", index=False)
    assert f"{copied} rows repeat others" in succeeds(*CHEAP).stderr
    assert len(set(combiner.load("model").chain_.evidence_.reference.groups)) == groups


def test_a_fold_column_names_the_folds_and_is_no_feature(flats, succeeds):
    part = np.arange(60) // 20
    flats.assign(part=part).to_csv("flats.csv", index=False)
    succeeds(*CHEAP, "--fold-column", "part")
    model = combiner.load("model")
    assert "part" not in model.feature_names_in_
    assert [set(part[test]) for _, test in model.cv] == [{0}, {1}, {2}]
    assert (
        len(set(model.chain_.evidence_.reference.groups)) == 60
    )  # rows of a fold vouch for each other


def test_time_makes_forward_folds(flats, succeeds):
    succeeds(*CHEAP, "--time", "sold", "--folds", 3)
    model = combiner.load("model")
    assert (model.time, model.cv) == ("sold", 3)
    # The earliest rows are only learnt from.
    assert flats["sold"].iloc[model.chain_.evidence_.positions].min() > flats["sold"].quantile(0.2)


@pytest.mark.parametrize("times", [[0] * 18 + [1, 2], [0] + [1] * 19, [0, 1]])
def test_forward_folds_never_split_a_tie(times):
    times = np.array(times)
    folds = forward_folds(times, 5)
    assert all(times[train].max() < times[test].min() for train, test in folds)
    assert folds[-1][1][-1] == len(times) - 1


def test_calibration_uses_the_second_table(flats, succeeds):
    fresh = flats.assign(price=flats["price"] + 1000)[::-1].iloc[:, ::-1]
    fresh.to_csv("fresh.csv", index=False, sep=";", decimal=",")
    succeeds(*CHEAP, "--calibrate", "fresh.csv")
    lower, upper = combiner.load("model").predict_interval(flats.drop(columns="price")).T
    assert np.mean((lower <= flats["price"] + 1000) & (flats["price"] + 1000 <= upper)) >= 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "town"], "is not a number"),
        (["--models", "rigde"], "Choose from"),
        (["--models", "knn(5)"], "Give each a name"),
        (["--models", "knn(k=open('x'))"], "plain value"),
        (["--models", "knn(k=5"], "Cannot read"),
        (["--models", "knn(k=5)"], "Cannot build"),
        (["--models", "knn(n_neighbors=-1)"], "n_neighbors"),
        (["--models", "ridge"], "listed twice"),
        (["--models", "saved.onnx"], "does not exist"),
        (["--rule", "bset"], "Choose from"),
        (["--ignore", "price"], "two roles"),
        (["--ignore", "area,town,code,sold"], "No column is left"),
        (["--time", "sold", "--fold-column", "town"], "one of them"),
        (["--time", "town"], "dates or numbers"),
        (["--time", "sold", "--group", "town"], "one of them"),
        (["--calibrate", "./flats.csv"], "not fitted on"),
        (["--calibrate", "absent.csv"], "does not exist"),
        (["-o", "./flats.csv"], "also an input"),
        (["--report", "model"], "another output"),
        (["-o", "absent/model"], "folder does not exist"),
        (["--encoding", "klingon"], "no text encoding"),
        (["--separator", "::"], "one ASCII character"),
        (["--jobs", "0"], "jobs"),
        (["--tagret", "price"], "--target"),
    ],
)
def test_a_mistake_is_one_line(folder, refuses, arguments, cause):
    assert cause in refuses(*CHEAP, *arguments)
    assert [path.name for path in folder.iterdir()] == ["flats.csv"]


def test_a_report_replaces_only_a_report(folder, succeeds, refuses):
    (folder / "test.csv").write_text("area\n1\n")
    assert "is not a report" in refuses(*CHEAP, "--report", "test.csv")
    assert (folder / "test.csv").read_text() == "area\n1\n"
    for _ in range(2):
        succeeds(*CHEAP, "--report", "page")


@pytest.mark.extras
def test_a_saved_booster_is_a_member(flats, succeeds):
    import lightgbm

    data = lightgbm.Dataset(flats[["area"]], flats["price"])
    lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5).save_model("saved.txt")
    succeeds(*FIT, "--models", "ridge,saved.txt", "--ignore", "town,code,sold")
    assert "weight_saved" in succeeds("predict", "model", "flats.csv", "--weights").stdout


@pytest.mark.extras
def test_a_cluster_does_the_work_and_gives_the_same_model(succeeds, flats_model):
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **settings) as cluster:
        succeeds(*FIT, "--models", "ridge,tree", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    there, here = (succeeds("predict", model, "flats.csv") for model in ("model", flats_model))
    assert there.stdout == here.stdout
