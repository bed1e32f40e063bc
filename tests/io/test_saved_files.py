"""Files that other releases and other libraries saved open, and answer as they did.

`.ci/run` also runs this under the newest Python, with COMBINER_SAVED naming a folder that the
oldest one has just written.
"""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import BaseEstimator, clone

import combiner
from combiner.cli import main
from combiner.io.stored import catalogue

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*/*.combiner"))
if "COMBINER_SAVED" in os.environ:
    newest = sorted(SAVED.glob("format-2/*.combiner"))
    FILES += [Path(os.environ["COMBINER_SAVED"], path.name) for path in newest]


def rows_and_answers(path):
    stored = pd.read_csv(path.with_suffix(".csv"))
    first = stored.columns.get_loc("prediction")
    rows = stored.iloc[:, :first]
    dates = {"sold": pd.to_datetime(rows["sold"])} if "sold" in rows else {}
    return rows.get("text", rows.assign(**dates)), stored.iloc[:, first:]


def answers(model, rows):
    if isinstance(model, combiner.Combiner):
        return model.predict_table(rows, weights=True)
    return np.column_stack([model.predict(rows), model.predict_interval(rows, 0.8)])


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_answers_as_it_did_and_can_be_saved_again(path, tmp_path):
    rows, expected = rows_and_answers(path)
    model = combiner.load(path)
    np.testing.assert_allclose(answers(model, rows), expected, atol=1e-5)
    combiner.save(model, tmp_path / "again")
    np.testing.assert_allclose(
        answers(combiner.load(tmp_path / "again"), rows), expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["command", "default-pool"])
def test_the_command_line_reads_a_file_of_the_first_format(name):
    path = SAVED / "format-1" / f"{name}.combiner"
    result = CliRunner().invoke(
        main, ["predict", str(path), str(path.with_suffix(".csv")), "--weights"]
    )
    found = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(found, rows_and_answers(path)[1], atol=1e-5)


def test_a_migrated_model_is_whole(tmp_path):
    from combiner.report import write_report

    model = combiner.load(SAVED / "format-1" / "own-trees.combiner")
    forest = model.named_estimators_.randomforestregressor
    assert forest.feature_importances_.sum() == pytest.approx(1)
    assert clone(forest).n_estimators == 4
    assert np.isfinite(model.leaderboard()["rmse"]).all()
    assert np.isfinite(model.reliability_ranking()["correlation"]).all()
    write_report(model, tmp_path / "report.html")
    refitted = clone(model.chain_).fit(model.chain_.evidence_)
    assert np.corrcoef(refitted.held_out_.value, model.chain_.held_out_.value)[0, 1] > 0.95


def retuned(value):
    if type(value) is tuple and value and all(type(item) is float for item in value):
        return tuple(map(retuned, value))
    return {float: lambda: 0.7 * value, int: lambda: value + 1}.get(type(value), lambda: value)()


def test_tuning_the_constants_changes_a_new_fit_and_no_saved_file(
    tmp_path, monkeypatch, mixed_table
):
    X, y = mixed_table
    members = ["ridge", "rbf", "add_del_network", "kernel_ridge"]
    members.append(combiner.make_model("game", max_layers=2))
    scores = ["boosting_opinion", "local_error"]
    model = combiner.Combiner(members, reliability=scores, cv=3, random_state=0).fit(
        X[:120], y[:120]
    )
    fresh = X[120:].assign(size=X["size"][120:] * np.resize([1, 1, 3, np.nan, 1e4], 30))
    expected = model.predict_table(fresh, weights=True)
    combiner.save(model, tmp_path / "model")

    codes = {
        "FORMAT",
        "INPUT",
        "BIAS",
        "OUTPUT",
        "ZIP_STORED",
        "ZIP_DEFLATED",
        "NORMAL_MEAN_SIZE",
        "MIDDLE",
        "LAST",
    }  # These tune nothing.
    for name, module in list(sys.modules.items()):
        for key, value in list(vars(module).items()) if name.startswith("combiner") else ():
            if key.isupper() and key not in codes and retuned(value) is not value:
                monkeypatch.setattr(module, key, retuned(value))
            elif (
                isinstance(value, type)
                and issubclass(value, BaseEstimator)
                and value.__module__ == name
            ):
                maker = vars(value).get("__init__")
                if maker and maker.__kwdefaults__:
                    settings = {k: retuned(v) for k, v in maker.__kwdefaults__.items()}
                    monkeypatch.setattr(maker, "__kwdefaults__", settings)
                if maker and maker.__defaults__:
                    monkeypatch.setattr(
                        maker, "__defaults__", tuple(map(retuned, maker.__defaults__))
                    )

    found = combiner.load(tmp_path / "model").predict_table(fresh, weights=True)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    path = SAVED / "format-1" / "default-pool.combiner"
    rows, first = rows_and_answers(path)
    np.testing.assert_allclose(answers(combiner.load(path), rows), first, atol=1e-5)
    assert not np.allclose(
        clone(model).fit(X[:120], y[:120]).predict(fresh), expected["prediction"]
    )


def test_every_part_has_a_class_and_stores_its_settings():
    for kind, part in catalogue.parts().items():
        instance = catalogue.blank(kind)
        assert catalogue.part_of(type(instance)) is part
        if part.fields is not None and isinstance(instance, BaseEstimator):
            assert set(instance._get_param_names()) <= set(part.fields.split()), kind
