import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from combiner import compare
from combiner.cli import main
from combiner.registry import plugins

QUICK = ["rows.csv", "--target", "y", "--models", "ridge,knn", "--splits", "2"]
PLUGIN = """
from combiner import Plugin, hookimpl

class Broken:
    def fit(self, reference, scores):
        raise RuntimeError("out of order")
    weights = fit

@hookimpl
def combiner_rules():
    yield Plugin("=broken", "Raises", Broken)
"""


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=150), "day": np.arange(150) // 3})
    table["y"] = table["x"] ** 2 + random.normal(0, 0.1, 150)
    table.to_csv("rows.csv", index=False)
    return table


def run(*arguments):
    return CliRunner().invoke(main, ["compare", *arguments])


@pytest.mark.slow
def test_the_command_gives_pythons_results_and_a_report(rows, tmp_path):
    result = run(*QUICK, "--rule", "dws,mean", "--seed", "3", "-o", "out.csv", "--report", "r.html")
    assert result.exit_code == 0, result.stderr
    options = {"estimators": ["ridge", "knn"], "rules": ["dws", "mean"], "splits": 2}
    expected = compare(rows[["x", "day"]], rows["y"], **options, random_state=3)
    written = pd.read_csv("out.csv")
    assert list(written["method"]) == list(expected.results["method"])
    np.testing.assert_allclose(written["rmse"], expected.results["rmse"], rtol=1e-6)
    assert result.stdout.splitlines()[-1] == expected.verdict()
    assert expected.verdict() in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("option", "words"), [("--group", "by group"), ("--time", "backtest")])
def test_a_column_decides_the_splits(option, words):
    result = run(*QUICK, "--rule", "dw", option, "day")
    assert result.exit_code == 0 and words in result.stdout


def test_a_scenario_says_that_it_is_simulated():
    result = run("--scenario", "drift", "--rule", "ds", "--splits", "3")
    assert all(words in result.stdout for words in ("simulated", "oracle", "weighting helped"))


def test_a_plugin_that_fails_costs_a_note_and_its_name_stays_text(tmp_path):
    (tmp_path / "broken_rule.py").write_text(PLUGIN)
    try:
        result = run(*QUICK, "--plugin", "broken_rule.py", "-o", "out.csv")
    finally:
        plugins.cache_clear()
    assert result.exit_code == 0 and result.stderr.count("out of order") == 1
    written = pd.read_csv("out.csv")
    assert set(written.dropna(subset="failure")["method"]) == {"'=broken"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either a TABLE"),
        (["rows.csv"], "either a TABLE"),
        ([*QUICK, "--scenario", "null"], "either a TABLE"),
        (["--scenario", "nul"], "Choose from"),
        (["--scenario", "null", "--group", "x"], "its own columns"),
        ([*QUICK, "--rule", "nonesuch"], "Choose from"),
        ([*QUICK, "--splits", "1"], "from 2 to"),
        ([*QUICK, "--confidence", "90"], "such as 0.9"),
        ([*QUICK, "-o", "rows.csv"], "also an input"),
        ([*QUICK, "--report", "missing/r.html"], "does not exist"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, words):
    result = run(*arguments)
    assert result.exit_code == 2 and words in result.stderr.splitlines()[-1]
    assert not result.stdout
