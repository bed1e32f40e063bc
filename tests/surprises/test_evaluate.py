import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import combiner
from combiner.cli import main


@pytest.fixture
def model(flats):
    return combiner.Combiner(["ridge", "tree"], random_state=0).fit(*flats[:2])


@pytest.mark.filterwarnings("error")
def test_the_figures_are_those_of_the_predictions(model, flats):
    *_, fresh, truth = flats
    board, table = model.evaluate(fresh, truth, 0.8), model.predict_table(fresh, 0.8)
    errors = (truth - table["prediction"]).abs()
    covered = truth.between(table["lower"], table["upper"])
    assert list(board.index) == list(model.leaderboard().index)
    assert_allclose(
        board.loc["combination", ["rmse", "mae", "expected_error", "coverage"]].astype(float),
        [
            np.sqrt((errors**2).mean()),
            errors.mean(),
            table["expected_error"].mean(),
            covered.mean(),
        ],
    )
    ridge = model.explain(fresh).query("member == 'ridge'")["prediction"].to_numpy()
    assert board.loc["ridge", "mae"] == pytest.approx(np.abs(truth - ridge).mean())
    assert board.attrs["shifted"] == []


def test_shifted_columns_are_named_in_one_warning(model, flats):
    *_, fresh, truth = flats
    chosen = (fresh["age"] > 40) & (fresh["lift"] == "yes")
    with pytest.warns(combiner.SurpriseWarning, match="have shifted") as caught:
        board = model.evaluate(fresh[chosen], truth[chosen])
    assert sorted(board.attrs["shifted"]) == ["age", "lift"] and len(caught) == 1


def test_the_command_prints_the_same_and_writes_a_report(model, flats, tmp_path, monkeypatch):
    *_, fresh, truth = flats
    monkeypatch.chdir(tmp_path)
    combiner.save(model, "model")
    fresh.assign(rent=truth, age=fresh["age"] / 2).to_csv("new.csv", index=False)
    refused = CliRunner().invoke(main, ["evaluate", "model", "new.csv"])
    assert refused.exit_code == 2 and "--target" in refused.stderr
    result = CliRunner().invoke(main, "evaluate model new.csv --target rent --report page.html")
    with pytest.warns(combiner.SurpriseWarning):
        line = model.evaluate(fresh.assign(age=fresh["age"] / 2), truth).iloc[-1]
    for text in (result.stdout, (tmp_path / "page.html").read_text()):
        assert f"90% intervals held {line['coverage']:.1%}" in text
        assert f"was {line['mae']:.4g}, where {line['expected_error']:.4g}" in text
    assert "The values of 'age' have shifted" in result.stdout
