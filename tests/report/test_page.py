import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import RepeatedKFold

from combiner import Column, Combiner, compare
from combiner.report import write_report


def page_of(source, folder, **options):
    write_report(source, folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_page_opens_with_the_answer_fetches_nothing_and_escapes_text(source, tmp_path):
    page = page_of(source, tmp_path, target="<img src=x>")
    if isinstance(source, Combiner):
        gain = source.leaderboard().loc["combination", "gain"]
    else:
        gain = source.summary().loc[("rule", "auto"), "gain"]
    first_paragraph = unescape(re.search(r"<p\b.*?>(.*?)</p>", page)[1])
    assert first_paragraph.startswith(f"Local weighting helped: its error (RMSE) was {gain:.1%}")
    assert page.count("<svg") == 8
    assert not re.search(r"<(script|img|link|iframe)|href=\"[^#]|url\([^#]|@import", page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="There is no chromium on the PATH.")
def test_in_a_browser_a_column_named_script_stays_text(source, tmp_path):
    page_of(source, tmp_path)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "report.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    # This is the browser's own tree written back, so an element would show as a tag.
    assert "<script" not in shown.stdout
    assert "<th>&lt;script&gt;</th>" in shown.stdout
    assert "&lt;script&gt;</text>" in shown.stdout
    assert "<title>Combining models of y</title>" in shown.stdout
    assert shown.stdout.count("<svg") == 8


RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=60)
MANY = Y[:, None] + RANDOM.normal(size=(60, 21))
ODD = pd.DataFrame(
    {
        "gaps": np.where(X[:, 0] > 0, np.nan, X[:, 0]),
        "flag": np.where(X[:, 1] > 1, np.nan, X[:, 1] > 0),
        "levels": [f"level {row % 20}" for row in range(60)],
        "day": pd.to_datetime(["2020-01-01", None, "2021-01-01"] * 20),
    }
)


@pytest.mark.filterwarnings("error::RuntimeWarning:combiner.report")
@pytest.mark.parametrize(
    ("model", "X", "y", "words"),
    [
        (Combiner(["ridge"]), X[:, :1], Y, "There is one member"),
        (Combiner(["ridge", "tree"]), X[:10], Y[:10], "10 held-out rows"),
        (Combiner(["ridge", "tree"]), X, np.ones(60), "did not help"),
        (Combiner(["ridge", "knn"], cv=RepeatedKFold(n_repeats=2)), ODD, Y, "60 held-out rows"),
        (Combiner([Column(0), Column(1)]), MANY[:, :2], Y, "No simple condition"),
        (Combiner([Column(j) for j in range(20)]), MANY, Y, "column 20"),
    ],
    ids=["one member", "ten rows", "constant", "odd columns", "no features", "twenty members"],
)
def test_awkward_models_get_a_page(model, X, y, words, tmp_path):
    page = page_of(model.set_params(random_state=0).fit(X, y), tmp_path)
    assert words in page and not re.search(r"\bnan\b", page)


def test_a_failed_rule_is_named(tmp_path):
    class Broken:
        def fit(self, reference, scores):
            raise RuntimeError("<i>out of order")

        weights = fit

    with pytest.warns(UserWarning, match="out of order"):
        comparison = compare(X, Y, estimators=["ridge", "knn"], rules=[Broken()], splits=2)
    page = page_of(comparison, tmp_path)
    assert "no verdict" in page and "RuntimeError: &lt;i&gt;out of order" in page


@pytest.mark.parametrize(("source", "error"), [(Combiner(), NotFittedError), ("model", TypeError)])
def test_a_refusal_leaves_the_old_file(source, error, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(error):
        write_report(source, path)
    assert path.read_text() == "old"
