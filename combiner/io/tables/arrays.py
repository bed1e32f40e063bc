"""Quick operations on a whole column of text cells."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.cells import SPACES
from combiner.typing import Array

_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")


def trim_all(cells: pa.Array) -> pa.Array:
    """Strip the blanks and padding around every cell."""
    return pc.utf8_trim(cells, SPACES)


def as_text(cells: pa.Array) -> pa.Array:
    """Spell a column of any type as text, with empty cells for its gaps."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00(\.0+)?|\.0+)$", "")
    return text.fill_null("") if text.null_count else text


def each_distinct(cells: pa.Array, function: Callable[[Any], Any], target: pa.DataType) -> pa.Array:
    """Apply a function to a column, calling it once for each distinct cell."""
    distinct = cells.dictionary_encode()
    values = [function(cell) for cell in distinct.dictionary.to_pylist()]
    return pa.array(values, target).take(distinct.indices)


def shapes(cells: pa.Array) -> pa.DictionaryArray:
    """Group text cells that differ only in their digits.

    A million numbers have a few dozen shapes, so a column is classified by looking at one cell
    of each shape. A zero that starts a run of digits is kept, since 007 and 0.125 say more
    than 997 and 9.125.
    """
    starts, text = _take_apart(cells)
    digit = text - np.uint8(ord("0")) < 10
    follows_digit = np.zeros(len(text) + 1, dtype=bool)
    follows_digit[1:] = digit
    follows_digit[starts] = False
    masked = digit & (follows_digit[:-1] | (text != ord("0")))
    shaped = text + masked * (np.uint8(ord("9")) - text)
    return _put_together(starts, shaped).dictionary_encode()


def swap_marks(cells: pa.Array) -> pa.Array:
    """Exchange points and commas."""
    starts, text = _take_apart(cells)
    return _put_together(starts, text.tobytes().translate(_SWAPPED_MARKS))


def without_empty(cells: pa.Array) -> pa.Array:
    """Make the empty cells null, without copying the text."""
    starts, text = _take_apart(cells)
    filled = np.packbits(starts[1:] > starts[:-1], bitorder="little")
    return _put_together(starts, text, pa.py_buffer(filled))


def _take_apart(cells: pa.Array) -> tuple[Array, Array]:
    """Return where each cell starts, with the last one's end, and the bytes of them all."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


def _put_together(starts: Array, text: Array | bytes, valid: pa.Buffer = None) -> pa.Array:
    buffers = [valid, pa.py_buffer(starts), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.string(), len(starts) - 1, buffers)
