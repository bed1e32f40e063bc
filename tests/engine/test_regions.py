"""`regions`, and the verdict's account of what earned a gain. All data is simulated."""

import re

import numpy as np
import pandas as pd
import pytest

from combiner import Column, Combiner, compare
from combiner.engine.regions import COLUMNS
from combiner.report import write_report
from combiner.simulation import SCENARIOS
from combiner.simulation.verdicts import Gain, say_gain, say_verdict

EXPERTS = [Column("one"), Column("two")]


def fitted(scenario, seed, **options):
    data = SCENARIOS[scenario](np.random.default_rng(seed))
    X, y, _ = data.training()
    return data, Combiner(data.estimators, random_state=seed, **options).fit(X, y)


def experts(is_home, rows=1200):
    """The member `one` is good where the condition holds, and `two` elsewhere."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": random.uniform(20, 170, rows),
            "kind": random.choice(["flat", "house", "loft"], rows),
            "sold": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 300, rows), "D"),
            "age": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
        }
    )
    y, home = random.normal(0, 10, rows), is_home(X)
    noise = random.normal(size=(2, rows)) * np.where([home, ~home], 0.3, 2)
    return X.assign(one=y + noise[0], two=y + noise[1]), y


@pytest.mark.parametrize("seed", range(3))
def test_the_three_sectors_are_found_and_hold_on_fresh_rows(seed):
    data, model = fitted("regional_experts", seed, reliability=[])
    regions, fresh = model.regions(), data.X.iloc[data.test].assign(y=data.y[data.test])
    assert set(regions["member"]) == {"north", "west", "south"} and len(regions) <= 6
    for line in regions.itertuples():
        assert len(data.training()[0].query(line.where)) == line.rows
        inside = fresh.query(line.where)
        errors = inside[["north", "west", "south"]].sub(inside["y"], axis=0).pow(2).mean() ** 0.5
        assert errors.idxmin() == line.member and line.error < line.next_error
        assert line.weight > 0.5 and line.error == pytest.approx(errors.min(), rel=0.35)


def test_noise_gives_no_region():
    found = [fitted("null", seed, rule="global", reliability=[])[1].regions() for seed in range(40)]
    assert sum(map(bool, map(len, found))) <= 2 and list(found[0]) == COLUMNS


@pytest.mark.parametrize(
    ("is_home", "words"),
    [
        (
            lambda X: (X["area"] > 95) & (X["kind"] == "house"),
            r"(?=.*area > 9\d\b)(?=.*kind is house)",
        ),
        (lambda X: X["sold"] > "2024-06-15", r"sold > 2024-06-\d\d$"),
        (lambda X: X["age"].isna(), "age is blank$"),
    ],
)
def test_a_region_is_in_the_users_columns_and_units(is_home, words):
    regions = Combiner(EXPERTS, reliability=[], random_state=0).fit(*experts(is_home)).regions()
    (where,) = regions.loc[regions["member"] == "one", "where"]
    assert re.match(words, where)


def test_one_member_has_no_region_and_locality_cannot_have_helped():
    X = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    model = Combiner(["ridge"], random_state=0).fit(X, np.sin(3 * X[:, 0]))
    line = model.leaderboard().loc["combination"]
    assert line["gain"] == line["gain_of_correction"] > 0.5 and line["gain_of_weights"] == 0
    assert not line["locality_helped"] and model.regions().empty
    assert re.search(r"one member.*With the correction.* \d+\.\d% lower", say_verdict(model))


@pytest.mark.slow
def test_the_weights_gain_is_that_of_a_model_without_correction():
    X, y = experts(lambda X: X["area"] > 95)
    y = y + 2 * (X["kind"] == "loft")
    both, alone = (
        Combiner(EXPERTS, correct_bias=c, random_state=0).fit(X, y) for c in (True, False)
    )
    line = both.leaderboard().loc["combination"]
    assert line["gain_of_weights"] == pytest.approx(alone.leaderboard()["gain"].iloc[-1])
    assert line["gain_of_correction"] > 0.1 and "the weights earned" in say_verdict(both)
    options = {"estimators": EXPERTS, "rules": ["auto"], "splits": 2, "random_state": 0}
    both, alone = (compare(X, y, correct_bias=c, **options).summary() for c in (True, False))
    assert both["gain_of_weights"]["rule", "auto"] == pytest.approx(alone["gain"]["rule", "auto"])


def test_a_large_gain_that_is_not_significant_is_worded_as_such():
    assert "may have helped a lot" in say_gain(Gain(0.68, 0.3, False, False, 0.2), "p", "RMSE")
    assert "did not clearly help" in say_gain(Gain(0.01, 0.01, False, False, 0.2), "p", "RMSE")


def test_the_report_opens_with_the_regions_and_maps_only_a_pattern(tmp_path):
    for scenario, has_pattern in {"regional_experts": True, "null": False}.items():
        write_report(fitted(scenario, 0, reliability=[])[1], tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        assert page.index("Who is trusted where") < page.index("<h2>Leaderboard")
        assert ("north leads" in page) == ("Most trusted member" in page) == has_pattern


class Hint:
    """Knows from the rows' labels, which no feature shows, where each expert is at home."""

    def fit(self, reference):
        return self

    def estimate(self, rows):
        odd = rows.X.index.to_numpy() % 2
        return np.column_stack([odd, 1 - odd])


@pytest.mark.slow
def test_compare_tests_an_addition_against_the_same_rule_without_it():
    X, y = experts(lambda X: X.index % 2 == 0, rows=500)
    random = np.random.default_rng(1)
    X = X.assign(good=y + random.normal(0, 0.3, 500), useless=random.normal(0, 10, 500))
    options = {"estimators": EXPERTS, "rules": ["auto"], "splits": 3, "random_state": 0}
    added = {"add_models": [Column("good"), Column("useless")], "add_reliability": [Hint()]}
    result = compare(X, y, reliability=["disagreement"], **added, **options)
    summary, bare = result.summary(), X.drop(columns=["good", "useless"])
    gains, errors = summary.loc["addition", "gain"], summary["rmse"]
    assert min(gains["the model good"], gains["the estimator hint"]) > 0.3
    assert abs(gains["the model useless"]) < 0.05
    assert "Adding the model good helped" in result.verdict()
    assert "Adding the model useless helped" not in result.verdict()
    separate = compare(bare, y, reliability=["disagreement", Hint()], **options).summary()["rmse"]
    assert errors["addition", "the estimator hint"] == pytest.approx(separate["rule", "auto"])
