"""Blending from files gives what the same predictions give as columns."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from combiner import Column, Combiner
from combiner.cli import main

FILES = "--key id --predictions oof_a.csv --predictions oof_b.csv"
FIT = f"fit train.csv --target y -o model {FILES}"


def run(command, status=0):
    result = CliRunner().invoke(main, command)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Write 100 rows to fit and 20 to predict. Every file of predictions has its own order."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 120))
    a, b = y + random.normal(0, [[0.2], [0.6]], (2, 120))
    table = pd.DataFrame({"id": np.arange(120) + 1000, "x": x, "y": y, "a": a, "b": b}).round(4)
    table[:100][["id", "x", "y"]].to_csv("train.csv", index=False)
    table[100:][["x", "id"]].to_csv("test.csv", index=False)
    table[:100][["id", "y", "a"]][::-1].to_csv("oof_a.csv", index=False)
    table[:100][["b", "id"]].astype(float).sort_values("b").to_csv("oof_b.csv", index=False)
    for name in "ab":
        submission = table[100:][["id", name]].set_axis(["id", "y"], axis=1).sort_values("y")
        submission.to_csv(f"{name}_test.csv", index=False)
        submission.to_parquet(f"file_{ord(name)}.parquet")
    return table


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ("b_test.csv", "a_test.csv", "'oof_a' takes a_test.csv, by name"),
        ("file_97.parquet", "file_98.parquet", "'oof_b' takes file_98.parquet, by order"),
        ("b_test.csv", "file_97.parquet", "'oof_a' takes file_97.parquet, by order"),
    ],
)
def test_rows_join_by_key_and_files_by_name_or_order(table, first, second, said):
    run(FIT)
    result = run(
        f"predict model test.csv --key id --keep id --predictions {first} --predictions {second}"
    )
    X = table[["x", "a", "b"]]
    model = Combiner([Column("a"), Column("b")], random_state=0).fit(X[:100], table["y"][:100])
    printed = pd.read_csv(io.StringIO(result.stdout))
    assert said in result.stderr and list(printed["id"]) == list(table["id"][100:])
    assert_allclose(printed["prediction"], model.predict(X[100:]))


def test_compare_takes_the_files_as_members(table):
    assert "oof_b" in run(f"compare train.csv --target y --rule mean --splits 2 {FILES}").stdout


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("oof_a.csv", lambda t: t[t["id"] != 1007], "oof_a.csv has no row for the key '1007'"),
        ("oof_a.csv", lambda t: t.replace({1008: 1007}), "oof_a.csv: The key '1007' stands"),
        ("train.csv", lambda t: t.replace({1008: 1007}), "train.csv: The key '1007' stands"),
        ("train.csv", lambda t: t.replace({1008: None}), "Row 10 has no key"),
        ("oof_a.csv", lambda t: t.assign(c=t["a"]), "one column of numbers beside 'id'"),
        ("oof_a.csv", lambda t: t.rename(columns={"id": "row"}), "no column 'id'"),
    ],
)
def test_a_file_that_does_not_join_is_refused_by_name(table, name, spoil, cause):
    spoil(pd.read_csv(name)).to_csv(name, index=False)
    assert cause in run(FIT, 2).stderr


def test_mistakes_in_the_options_are_refused(table):
    run(FIT)
    for command, cause in [
        (FIT.replace("--key id", ""), "go together"),
        (FIT.replace("-o model", "-o oof_a.csv"), "also an input"),
        (FIT.replace("oof_b", "oof_a"), "given twice"),
        ("predict model test.csv --key id --predictions a_test.csv", "2 member(s)"),
        (f"predict model test.csv {FILES}", "no row for the key '1100'"),
    ]:
        assert cause in run(command, 2).stderr
