"""The daily job on the command line, and the backtest."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import combiner
from combiner import Column
from combiner.cli import main
from combiner.report import write_report

MEMBERS = [Column("old"), Column("new")]


def run(command, status=0):
    result = CliRunner().invoke(main, command)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def write(days, tmp_path, monkeypatch):
    """Work in a folder with a model of the first 40 days. Return a writer of more days."""
    monkeypatch.chdir(tmp_path)

    def write_days(name, span, known=True):
        X, y = days[span]
        X.assign(load=y if known else np.nan).to_csv(name, index=False)

    write_days("history.csv", slice(40))
    run("fit history.csv --target load --time day --prediction-columns old,new -o model")
    return write_days


def test_the_daily_job_gives_what_python_gives(days, write):
    write("open.csv", 50, known=False)
    assert "Skipped 4 row(s) with no target yet" in run("update model open.csv").stderr
    for span in (slice(45, 50), slice(38, 47)):
        write("actuals.csv", span)
        run("update model actuals.csv")
    printed = pd.read_csv(io.StringIO(run("predict model open.csv").stdout))
    assert_allclose(printed, days.fitted().update(*days[40:50]).predict_table(days[50][0]))


def test_a_refusal_leaves_the_file_and_another_output_leaves_the_first(write, tmp_path):
    before = (tmp_path / "model").read_bytes()
    write("actuals.csv", 40)
    run("update model actuals.csv -o other")
    assert "not a model file" in run("update model actuals.csv -o history.csv", 2).stderr
    (tmp_path / "bad.csv").write_text("day,station,weather,old,new,load\n,a,1,2,3,4\n")
    assert "Row 2 has no time" in run("update model bad.csv", 2).stderr
    assert (tmp_path / "model").read_bytes() == before
    run("fit history.csv --target load --prediction-columns old,new -o plain")
    assert "without --time" in run("update plain actuals.csv", 2).stderr


@pytest.mark.slow
def test_two_updates_at_once_lose_no_rows(days, write):
    write("first.csv", slice(40, 45))
    write("second.csv", slice(45, 50))
    command = [sys.executable, "-m", "combiner.cli", "update", "model"]
    jobs = [subprocess.Popen([*command, name]) for name in ("first.csv", "second.csv")]
    assert [job.wait() for job in jobs] == [0, 0]
    X = days[50][0]
    assert_allclose(
        combiner.load("model").predict(X), days.fitted().update(*days[40:50]).predict(X)
    )


def test_an_ignored_time_is_no_feature(write):
    run("fit history.csv --target load --time day --ignore day --models ridge -o model")
    assert "day" not in combiner.load("model").pool_.schema.encoding.names_
    write("actuals.csv", 40)
    run("update model actuals.csv")


@pytest.mark.parametrize("delay", [0, 3])
def test_a_backtest_scores_what_a_forecaster_would_have_got(days, delay):
    options = {"estimators": MEMBERS, "rules": ["auto"], "splits": 2, "random_state": 0}
    result = combiner.compare(days.X, days.y, time="day", delay=delay, **options)
    model, errors = days.fitted(50), []
    for day in range(50, 100):
        errors.append(days[day][1] - model.predict(days[day][0]))
        if day - delay >= 50:
            model.update(*days[day - delay])
    halves = np.sqrt(np.mean(np.reshape(errors, (2, -1)) ** 2, axis=1))
    assert_allclose(result.results.query("kind == 'rule' and method == 'auto'")["rmse"], halves)


@pytest.mark.slow
def test_times_may_stand_outside_the_table_and_a_delay_needs_them(days):
    X, options = (
        days.X.drop(columns="day"),
        {"estimators": MEMBERS, "rules": ["mlpol"], "splits": 2},
    )
    inside = combiner.compare(days.X, days.y, time="day", **options).summary()
    outside = combiner.compare(X, days.y, time=days.day, **options).summary()
    assert outside.loc[("rule", "mlpol"), "rmse"] == pytest.approx(
        inside.loc[("rule", "mlpol"), "rmse"]
    )
    with pytest.raises(ValueError, match="needs time"):
        combiner.compare(X, days.y, delay=1, **options)


@pytest.mark.slow
def test_weighting_by_place_and_time_wins_where_one_region_switches(tmp_path):
    result = combiner.compare(
        scenario="regional_switch", rules=["auto", "mlpol"], splits=3, random_state=0
    )
    rmse = result.summary().loc["rule", "rmse"]
    assert result.locality_helped and rmse["auto"] < 0.7 * rmse["mlpol"]
    write_report(result, tmp_path / "page.html")
    assert "As time passed" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_the_commands_report_on_time(write, tmp_path):
    table = "history.csv --target load --time day --prediction-columns old,new --report page.html"
    for command in (f"fit {table} -o model", f"compare {table} --delay 2 --splits 3"):
        run(command)
        assert "rolling coverage" in (tmp_path / "page.html").read_text()
        (tmp_path / "page.html").unlink()
