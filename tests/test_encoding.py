import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

from combiner.encoding import Encoding


def encode(fit, transform=None):
    return Encoding().fit(pd.DataFrame(fit)).transform(pd.DataFrame(transform or fit))


def test_numbers_are_standardised(curve):
    X, _, fresh = curve
    assert_allclose(Encoding().fit(X).transform(fresh), StandardScaler().fit(X).transform(fresh))


def test_a_gap_takes_the_median_and_leaves_a_mark():
    features = encode({"a": [1, 2, 6, None]})
    assert features[3, 0] == features[1, 0]
    assert list(features[:, 1]) == [0, 0, 0, 1]


def test_each_repeated_level_gets_a_column_and_an_identifier_gets_none():
    table = {"city": [f"city {row % 46}" for row in range(92)], "id": list(map(str, range(92)))}
    features = encode(table)
    assert features.shape == (92, 46)
    assert_allclose(features[:46] @ features[46:].T, np.eye(46))
    assert not encode(table, {"city": ["new"], "id": ["0"]}).any()


def test_a_level_is_the_same_whether_it_arrives_as_an_integer_or_a_float():
    fit = {"code": pd.Categorical([3, 3, 3, 7, 7])}
    assert encode(fit, {"code": [7.0, np.nan]}).tolist() == [[0, 1], [0, 0]]


def test_dates_give_time_and_their_place_in_the_week():
    days = pd.date_range("2024-01-01", periods=21)
    features = encode({"day": days})
    assert_allclose(np.diff(features[:, 0]), features[1, 0] - features[0, 0])
    assert_allclose(features[:7, 1:], features[7:14, 1:], atol=1e-9)
    assert features.shape[1] == 3
    assert_allclose(encode({"day": days}, {"day": [day.date() for day in days]}), features)
