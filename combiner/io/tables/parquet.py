"""Parquet files."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from combiner.io.tables.grid import Batch, Grid, rows_per_batch
from combiner.io.tables.layout import Layout
from combiner.io.tables.names import check_width
from combiner.io.tables.options import check_size


def open_parquet(stream: BinaryIO) -> Grid:
    """Open a Parquet file, leaving out an unnamed index that pandas stored."""
    metadata = pyarrow.parquet.read_metadata(stream)
    check_width(metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups))
    check_size(metadata.num_rows * metadata.num_columns)  # Constant columns take no stored bytes.
    schema = metadata.schema.to_arrow_schema()
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    if not names:
        raise ValueError("The table is empty.")
    # Repeated text stays a dictionary until its full size is known.
    file = pyarrow.parquet.ParquetFile(stream, read_dictionary=list(range(metadata.num_columns)))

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


def _plain(cells: pa.Array) -> pa.Array:
    """Bring any column to numbers, moments or text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        cells = pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()])
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(test(cells.type) for test in numeric):
        return cells
    return cells.cast(pa.string()).fill_null("")
