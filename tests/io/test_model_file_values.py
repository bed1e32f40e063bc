"""Whatever a plugin keeps comes back equal, and of the same type."""

import datetime as dt
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse, special
from sklearn.utils import Bunch

import combiner

DAYS = pd.to_datetime(["2024-10-27 00:30", None, "2024-10-27 01:30"])
COLUMNS = {
    "float32": pd.Series([1.5, np.nan, -0.0], dtype="float32"),
    "bool": pd.Series([True, False, True]),
    "text": pd.Series(["é", None, ""]),
    "mixed": pd.Series([1, "1", None], dtype=object),
    "string": pd.Series(["a", None, "a"], dtype="string[python]"),
    "arrow string": pd.Series(["a", None, "a"], dtype="string[pyarrow]"),
    "empty string": pd.Series([None] * 3, dtype="string"),
    "category": pd.Series(pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True)),
    "bins": pd.Series(pd.cut([1, 5, 9], 2)),
    "Int64": pd.Series([2**62 + 1, None, 3], dtype="Int64"),
    "Float32": pd.Series([0.1, None, 3], dtype="Float32"),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "dates": pd.Series(DAYS).dt.as_unit("s"),
    "zoned": pd.Series(DAYS.tz_localize("UTC").tz_convert("Europe/Paris")),
    "utc": pd.Series(DAYS.tz_localize("UTC")),
    "offset": pd.Series(DAYS.tz_localize("+05:30")),
    "date objects": pd.Series([dt.date(2024, 2, 29), None, dt.date(1, 1, 1)]),
    "durations": pd.Series(DAYS - DAYS[0]),
    "periods": pd.Series(DAYS.to_period("M")),
    "sparse": pd.Series([0.0, 1.0, 0.0], dtype=pd.SparseDtype(float, 0.0)),
    **{
        str(kind): pd.Series(pa.array(values, kind), dtype=pd.ArrowDtype(kind))
        for kind, values in [
            (pa.int16(), [1, None, 3]),
            (pa.float64(), [0.1, None, 3]),
            (pa.large_string(), ["a", None, "b"]),
            (pa.date32(), [dt.date(2024, 1, 1), None, None]),
            (pa.timestamp("ns", "Asia/Tokyo"), [1, None, 10**18]),
            (pa.decimal128(5, 2), [Decimal("1.10"), None, Decimal(3)]),
            (pa.dictionary(pa.int8(), pa.string()), ["a", None, "a"]),
        ]
    },
}
INDEXES = [
    pd.RangeIndex(10, 4, -2, name="row"),
    pd.Index([7, 7, 1]),
    pd.Index(["x", 2, None], dtype=object),
    pd.CategoricalIndex(["a", "b", "a"]),
    pd.DatetimeIndex(COLUMNS["zoned"]),
    pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["k", None]),
]


@pytest.fixture
def again(tmp_path):
    def round_trip(value, trusted=()):
        combiner.save(value, tmp_path / "value")
        return combiner.load(tmp_path / "value", trusted)

    return round_trip


@pytest.mark.parametrize("name", COLUMNS)
def test_every_kind_of_column(name, again):
    pd.testing.assert_series_equal(again(COLUMNS[name]), COLUMNS[name], check_exact=True)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables(seed, again):
    random = np.random.default_rng(seed)
    names = random.choice(list(COLUMNS), seed % 6, replace=False).tolist()
    table = pd.DataFrame({name: COLUMNS[name] for name in names}, index=range(3))
    table.index = INDEXES[random.integers(len(INDEXES))]
    if seed % 2:
        table.columns = random.permutation(len(names))
    pd.testing.assert_frame_equal(again(table), table, check_exact=True)


@pytest.mark.parametrize(
    "value",
    [
        {(1, "a"): [None, True], None: {2.5}, False: frozenset("x"), np.int8(3): b"\0"},
        [float("nan"), float("-inf"), 2**80, 1j, Decimal("1.10"), range(3), slice(1, None)],
        [np.float32(0.1), np.True_, np.str_("a"), np.dtype("U3"), np.datetime64("2024-01-01")],
        [OrderedDict(b=1), defaultdict(list, {1: [2]}), Bunch(a=1), bytearray(b"x")],
        [pd.NA, pd.NaT, pd.Timestamp("2024-01-01 00:00:00.000000001"), pd.Timedelta(1)],
        [dt.datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")), dt.time(1), dt.timedelta(1)],
        [np.array([[[1], "a"], [None, 2]], dtype=object), np.ma.masked_less([1, 2], 2)],
        [np.log1p, special.expit, np.mean, np.float64, float],
    ],
)
def test_plain_values(value, again):
    assert repr(again(value)) == repr(value)


def test_generators_and_sparse_matrices(again):
    generator, matrix = np.random.default_rng(0), sparse.csr_array(np.eye(3))
    loaded = again([generator, matrix])
    assert loaded[0].random() == generator.random()
    np.testing.assert_array_equal(loaded[1].toarray(), np.eye(3))


class Side(Enum):
    LOW = 1


class Pair(NamedTuple):
    side: Side
    size: int


@dataclass(frozen=True, slots=True)
class Slotted:
    pair: Pair


def test_a_plugins_own_small_classes(again):
    value = Slotted(Pair(Side.LOW, 2))
    assert again(value, [Side, Pair, Slotted]) == value
