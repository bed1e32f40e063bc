import numpy as np
import pandas as pd

from combiner.encoding import Encoding


def test_the_encoding_gives_back_names_and_units():
    table = pd.DataFrame(
        {
            "town": ["a", "b", "a", "b", "only once"],
            "size": [10.0, np.nan, 30.0, 45.5, 50.0],
            "day": pd.to_datetime(["2020-01-01", "2020-03-05", None, "2021-06-01", "2022-01-09"]),
            "constant": 7.0,
            "id": list("vwxyz"),
        }
    )
    encoding = Encoding().fit(table)
    back = encoding.inverse_transform(encoding.transform(table))
    assert list(back) == list(table)
    assert list(back["town"]) == ["a", "b", "a", "b", "(rare)"]
    assert list(back["day"]) == list(table["day"])
    assert set(back["id"]) == {"(rare)"}
    np.testing.assert_allclose(back[["size", "constant"]], table[["size", "constant"]])


def test_a_table_without_columns_comes_back_without_columns():
    empty = np.empty((4, 0))
    encoding = Encoding().fit(empty)
    assert encoding.inverse_transform(encoding.transform(empty)).shape == (4, 0)


def test_short_numbers_come_back_exactly():
    table = np.random.default_rng(0).integers(-30, 900, (200, 3)) / [1, 10, 1000]
    encoding = Encoding().fit(table)
    np.testing.assert_array_equal(encoding.inverse_transform(encoding.transform(table)), table)
