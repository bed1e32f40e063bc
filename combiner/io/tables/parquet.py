"""Parquet files."""

import uuid
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from combiner.io.tables.arrays import each_distinct
from combiner.io.tables.grid import Batch, Grid, rows_per_batch
from combiner.io.tables.layout import Layout
from combiner.io.tables.options import check_size, check_width
from combiner.text import listed

_UUID, _INTERVAL = pa.binary(16), pa.binary(12)  # As Parquet stores them.


def open_parquet(stream: BinaryIO) -> Grid:
    """Open a Parquet file, leaving out an unnamed index that pandas stored."""
    metadata = pyarrow.parquet.read_metadata(stream)
    check_width(metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups))
    check_size(metadata.num_rows * metadata.num_columns)  # Constant columns take no stored bytes.
    # Repeated text stays a dictionary until its full size is known.
    file = pyarrow.parquet.ParquetFile(stream, read_dictionary=list(range(metadata.num_columns)))
    fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
    names = [field.name for field in fields if not _is_compound(field.type)]
    if compound := [field.name for field in fields if _is_compound(field.type)]:
        warnings.warn(
            f"Left out, as lists, records or intervals: {listed(compound)}.", stacklevel=2
        )
    if not names:
        raise ValueError("The table is empty.")

    def batches() -> Iterator[Batch]:
        first, size = 1, 0
        for batch in file.iter_batches(
            rows_per_batch(len(names)), columns=names, use_threads=False
        ):
            size += sum(map(_unpacked_size, batch.columns))
            check_size(size)
            yield Batch(np.arange(first, first + len(batch)), [*map(_plain, batch.columns)])
            first += len(batch)

    return Grid(Layout(names, len(names), 0), batches, ["Parquet"], is_typed=True)


def _unpacked_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type) and cells.type.value_type in (pa.string(), pa.binary()):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    return 0


def _is_compound(kind: pa.DataType) -> bool:
    """Say whether a cell holds several values, and so cannot be a feature."""
    stored = getattr(kind, "storage_type", kind)
    return bool(pa.types.is_nested(stored) or stored == _INTERVAL)


def _plain(cells: pa.Array) -> pa.Array:
    """Bring a column to numbers, moments or text."""
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(test(cells.type) for test in numeric):
        return cells
    if cells.type == _UUID:
        cells = each_distinct(cells, lambda cell: str(uuid.UUID(bytes=cell)), pa.string())
    elif "binary" in str(cells.type):  # Older writers store text so, too.
        cells = each_distinct(
            cells, lambda cell: cell.decode(errors="backslashreplace"), pa.string()
        )
    return cells.cast(pa.string()).fill_null("")
