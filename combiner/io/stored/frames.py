"""The forms of pandas' tables, columns and column types."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def cells(column: pd.Series | pd.Index) -> Any:
    """Return the values as a NumPy array where their type is NumPy's, else as pandas' own."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def split_frame(frame: pd.DataFrame) -> list[Any]:
    if len(set(frame.dtypes)) == 1 and isinstance(frame.dtypes.iloc[0], np.dtype):
        return [frame.index, frame.columns, frame.to_numpy()]  # one array, however wide
    return [frame.index, frame.columns, [cells(column) for _, column in frame.items()]]


def join_frame(index: pd.Index, labels: pd.Index, values: Any) -> pd.DataFrame:
    if isinstance(values, np.ndarray):
        return pd.DataFrame(values, index, labels, dtype=values.dtype)
    columns = {position: join_series(column) for position, column in enumerate(values)}
    frame = pd.DataFrame(columns, pd.RangeIndex(len(index)))
    frame.index, frame.columns = index, labels
    return frame


def join_series(values: Any, index: pd.Index | None = None, name: Any = None) -> Any:
    return pd.Series(values, index, dtype=values.dtype, name=name)


def join_index(values: Any, name: Any) -> Any:
    return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)


def split_array(array: Any) -> list[Any]:
    """Keep each distinct value once, which suits text."""
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        return [array.dtype, None, array.tz_convert(None).to_numpy()]
    codes, distinct = array.factorize()
    values = distinct.to_numpy() if array.dtype.kind in "biuf" else list(distinct)
    return [array.dtype, codes, values]


def join_array(dtype: Any, codes: Any, values: Any) -> Any:
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(dtype.tz).array
    distinct = cells(pd.Series(values, dtype=dtype))
    return pd.api.extensions.take(distinct, codes, allow_fill=True)


def split_dtype(dtype: Any) -> list[str]:
    return [f"string[{dtype.storage}]" if dtype.name == "string" else str(dtype)]


def join_dtype(name: str) -> Any:
    # By way of a column, since "str" is pandas 3's text type and plain objects before it.
    return pd.Series([], dtype=name).dtype


def split_zoned_dtype(dtype: pd.DatetimeTZDtype) -> list[Any]:
    # Given a name, pandas takes the zone from the library that it prefers.
    key = zone_key(dtype.tz)
    return [dtype.unit, key if isinstance(key, str) else dtype.tz]


def split_arrow_dtype(dtype: pd.ArrowDtype) -> list[bytes]:
    return [pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes()]


def join_arrow_dtype(schema: bytes) -> pd.ArrowDtype:
    return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(schema)).types[0])


def join_timestamp(instant: np.datetime64, zone: dt.tzinfo | None) -> pd.Timestamp:
    return pd.Timestamp(instant).tz_localize("UTC").tz_convert(zone)


def zone_key(zone: dt.tzinfo) -> str | dt.timedelta:
    """Return a time zone's name, from zoneinfo or pytz, or else its fixed offset."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    key = name or zone.utcoffset(None)
    if key is None:
        raise TypeError(f"the time zone {zone!r} has no name. Use one such as 'Europe/Paris'.")
    return key
