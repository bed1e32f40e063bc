import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import combiner
from combiner.io.tables import delimited

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def predict(succeeds, flats_model):
    return lambda *arguments, **more: succeeds("predict", flats_model, *arguments, **more)


def parse(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_writes_what_python_predicts(flats, flats_model, predict):
    model, X = combiner.load(flats_model), flats.drop(columns="price")
    output = parse(predict("flats.csv", "--weights", "--confidence", 0.8))
    assert list(output) == [
        *("prediction", "expected_error", "lower", "upper", "weight_ridge", "weight_tree")
    ]
    expected = [model.predict(X), model.predict_error(X), model.predict_interval(X, 0.8)]
    np.testing.assert_allclose(output, np.column_stack([*expected, model.predict_weights(X)]))


def titled(table, path):
    text = table.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path(path).write_text("Verkäufe;;;;\n\n" + text, encoding="cp1252")


SAVERS = {
    "titled.csv": titled,
    "utf-16.txt": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "quoted.csv": lambda table, path: table.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False),
    "flats.parquet": lambda table, path: table.to_parquet(path),
    "flats.csv.gz": lambda table, path: table.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", SAVERS)
def test_any_format_gives_the_clean_predictions(flats, succeeds, predict, name):
    SAVERS[name](flats, name)
    clean = predict("flats.csv").stdout
    assert predict(name).stdout == clean
    assert predict("-", stdin=Path(name).read_bytes()).stdout == clean
    succeeds("fit", name, "--target", "price", "--models", "ridge,tree", "-o", "model")
    assert succeeds("predict", "model", "flats.csv").stdout == clean


def test_columns_are_matched_by_name(flats, flats_model, predict, refuses):
    other = flats.iloc[:, ::-1].drop(columns="price").rename(columns=str.upper)
    other.assign(extra=["12 kg"] + ["1"] * 59).to_csv("other.csv", index=False)
    assert predict("other.csv").stdout == predict("flats.csv").stdout
    flats.drop(columns="area").to_csv("other.csv", index=False)
    assert "no column 'area'" in refuses("predict", flats_model, "other.csv")


def test_without_a_header_the_target_may_be_there_or_not(flats, succeeds, refuses):
    flats[["price", "area", "town"]].to_csv("all.csv", index=False, header=False)
    flats[["area", "town"]].to_csv("new.csv", index=False, header=False)
    succeeds("fit", "all.csv", "--target", "1", "--models", "ridge", "-o", "model")
    assert len({succeeds("predict", "model", name).stdout for name in ("all.csv", "new.csv")}) == 1
    assert "by position" in refuses("predict", "model", "flats.csv")


def test_each_row_is_read_with_the_stored_types(flats, predict):
    clean = parse(predict("flats.csv"))
    chosen = flats["code"] == "007"
    flats[chosen].to_csv("codes.csv", index=False)
    np.testing.assert_allclose(parse(predict("codes.csv")), clean[chosen])
    flats[:1].to_csv("one.csv", index=False)
    np.testing.assert_allclose(parse(predict("one.csv")), clean[:1])


@pytest.mark.parametrize("column", ["area", "town", "sold"])
def test_a_column_may_be_empty_only_now(flats, predict, column):
    flats.assign(**{column: None}).to_csv("empty.csv", index=False)
    output = parse(predict("empty.csv"))
    assert len(output) == 60
    assert np.isfinite(output).all(axis=None)


def test_categories_are_matched_loosely_and_new_ones_noted(flats, predict):
    flats.assign(town=flats["town"].str.upper()).to_csv("upper.csv", index=False)
    assert predict("upper.csv").stdout == predict("flats.csv").stdout
    flats.assign(town="Bonn").to_csv("new.csv", index=False)
    assert "not seen, such as 'Bonn', in 60 row(s)" in predict("new.csv").stderr


def test_what_settled_an_ambiguity_is_remembered(succeeds):
    rows = [f'"{n},5",{n}.250,{n:02}/03/2024,{n * n}' for n in range(1, 13)]
    Path("odd.csv").write_text("\n".join(["heat,litres,day,y", *rows]))
    settled = ("--decimal", "comma", "--date-order", "day-first")
    succeeds("fit", "odd.csv", "--target", "y", "--models", "ridge", "-o", "model", *settled)
    Path("plain.csv").write_text("heat,litres,day\n1.5,1250,2024-03-01\n")
    odd, plain = (parse(succeeds("predict", "model", name)) for name in ("odd.csv", "plain.csv"))
    np.testing.assert_allclose(odd[:1], plain)


def test_keep_returns_cells_as_typed_and_never_as_formulas(predict):
    Path("new.csv").write_text(
        "area;town;code;sold;prediction;=note\n-50,50;NA;007;3.1.2024;12;=1+1\n"
    )
    keep = ("--keep", "area,town,code,sold,prediction,=note")
    header, row = csv.reader(io.StringIO(predict("new.csv", *keep).stdout))
    assert header[4:7] == ["input_prediction", "'=note", "prediction"]
    assert row[:6] == ["-50,50", "NA", "007", "3.1.2024", "12", "'=1+1"]
    predict("new.csv", *keep, "-o", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active[2]
    assert [cell.value for cell in cells[:6]] == ["-50,50", "NA", "007", "3.1.2024", 12, "=1+1"]
    assert cells[5].data_type == "s"


def test_parquet_keeps_the_types_of_kept_columns(flats, predict):
    flats.assign(key=2**62 + np.arange(60)).to_parquet("in.parquet")
    predict("in.parquet", "--keep", "key,code", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").iloc[1].tolist()[:2] == [2**62 + 1, flats["code"][1]]


def test_chunks_change_nothing_and_a_late_mistake_comes_before_any_output(
    monkeypatch, flats_model, predict, refuses
):
    whole = parse(predict("flats.csv", "--keep", "area"))
    monkeypatch.setattr(delimited, "_block_size", lambda width: 500)
    pd.testing.assert_frame_equal(parse(predict("flats.csv", "--keep", "area")), whole)
    with Path("flats.csv").open("a") as file:
        file.write("big,NA,007,2024-01-01,1\n")
    assert "'big' in row 62 of column 'area'" in refuses("predict", flats_model, "flats.csv")


@pytest.mark.parametrize("as_array", [False, True])
def test_a_model_saved_from_python(flats, succeeds, as_array):
    X = flats[["area"]] if as_array else flats.drop(columns="price")
    X.to_csv("new.csv", index=False)
    X = X.to_numpy() if as_array else X
    combiner.save(model := combiner.Combiner(["ridge"]).fit(X, flats["price"]), "model")
    output = parse(succeeds("predict", "model", "new.csv"))
    np.testing.assert_allclose(output["prediction"], model.predict(X))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--confidence", "90"], "such as 0.9"),
        (["--keep", "twon"], "Near names: 'town'"),
        (["-o", "flats.csv"], "also an input"),
        (["-o", "out.json"], "use .csv"),
    ],
)
def test_a_mistake_is_one_line(flats_model, refuses, arguments, cause):
    assert cause in refuses("predict", flats_model, "flats.csv", *arguments)


def test_a_file_that_is_no_combination_is_refused(flats, refuses):
    assert "not a model file" in refuses("predict", "flats.csv", "flats.csv")
    combiner.save(combiner.make_model("ridge").fit(flats[["area"]], flats["price"]), "ridge")
    assert "not a Combiner" in refuses("predict", "ridge", "flats.csv")
