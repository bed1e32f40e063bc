import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit

from combiner.engine.design import make_design
from combiner.simulation import Dataset
from combiner.simulation.splits import split_table


def split(table, groups=None, time=None, splits=10):
    return split_table(*table, groups=groups, time=time, splits=splits, cv=5, seed=0)[0]


def test_random_splits_test_every_row_equally_often_and_never_repeat(table):
    splits = split(table)
    assert set(np.bincount(np.concatenate([data.test for data in splits]))) == {2}
    assert len({tuple(data.test) for data in splits}) == 10


@pytest.mark.parametrize(("count", "expected"), [(3, 3), (5, 5), (30, 10)])
def test_groups_stay_whole_and_few_groups_are_not_tested_twice(table, count, expected):
    groups = np.arange(150) % count
    splits = split(table, groups=groups)
    assert len(splits) == expected
    assert all(not set(groups[data.train]) & set(groups[data.test]) for data in splits)


def test_time_runs_forward_outside_and_inside_despite_ties_and_shuffling(table):
    days = np.random.default_rng(0).integers(0, 40, 150)
    for data in split(table, time=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")):
        known = days[data.train]
        assert known.max() < days[data.test].min()
        X, y, _ = data.training()
        folds = make_design(["ridge"], X, y, None, None, data.cv, 0, data.time).folds
        assert len(folds) == 5
        assert all(known[before].max() < known[after].min() for before, after in folds)


def test_listed_folds_keep_their_rows_inside_each_split(table):
    part = np.random.default_rng(0).integers(0, 3, 150)
    cv = list(PredefinedSplit(part).split())
    for data in split_table(*table, groups=None, time=None, splits=3, cv=cv, seed=0)[0]:
        known = part[data.train]
        assert [set(known[test]) for _, test in data.cv] == [{0}, {1}, {2}]
        assert sum(len(test) for _, test in data.cv) == len(known)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": 1}, "splits must be"),
        ({"splits": 10**9}, "splits must be"),
        ({"splits": "many"}, "splits must be"),
        ({"groups": np.arange(150) % 2}, "three groups"),
        ({"time": np.arange(10)}, "each of the 150 rows"),
        ({"time": np.zeros(150)}, "distinct"),
        ({"time": np.arange(150), "groups": np.arange(150)}, "not by both"),
    ],
)
def test_impossible_splits_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        split(table, **options)


def test_a_dataset_refuses_rows_on_both_sides_and_a_truth_of_the_wrong_length(table):
    X, y = table
    with pytest.raises(ValueError, match="none may be both"):
        Dataset(X=X, y=y, train=np.arange(100), test=np.arange(99, 150))
    with pytest.raises(ValueError, match="truth must hold"):
        Dataset(X=X, y=y, test=np.arange(99, 150), truth=y[:5])
