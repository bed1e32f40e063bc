"""The file itself: a zip archive of JSON and of the bytes of plain arrays."""

import json
import math
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from combiner.typing import Array

MANIFEST, RECORDS, SHAPES, ARRAYS = "manifest.json", "records.json", "arrays.json", "arrays.bin"

MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 2**28  # Parsed JSON takes many times its size in memory.


def write(path: Path, manifest: dict[str, Any], records: list[Any], arrays: list[Array]) -> None:
    shapes = [[dtype_to_descr(a.dtype), a.shape, "F" if np.isfortran(a) else "C"] for a in arrays]
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=2))
        archive.writestr(RECORDS, json.dumps(records, separators=(",", ":")))
        archive.writestr(SHAPES, json.dumps(shapes, separators=(",", ":")))
        with archive.open(ARRAYS, "w", force_zip64=True) as stream:
            for array in arrays:
                stream.write(_transposed(array.tobytes("A"), array.dtype, (-1, 4)))


def read_arrays(archive: ZipFile) -> list[Array]:
    """Return the arrays, whose bytes follow each other. NumPy refuses any that hold objects."""
    arrays = []
    with archive.open(ARRAYS) as stream:
        for description, shape, order in json.loads(archive.read(SHAPES)):
            dtype = descr_to_dtype(description)
            stored = stream.read(dtype.itemsize * math.prod(shape))
            content = bytearray(_transposed(stored, dtype, (4, -1)))
            arrays.append(np.frombuffer(content, dtype).reshape(shape, order=order))
    return arrays


def _transposed(content: bytes, dtype: Any, shape: tuple[int, int]) -> bytes:
    """Put the first bytes of four-byte items together, and so on, or back. They deflate better."""
    if dtype.itemsize != 4 or not content:
        return content
    return np.frombuffer(content, np.uint8).reshape(shape).T.tobytes()


def check_size(archive: ZipFile) -> None:
    """Refuse by the sizes that the archive states, before anything is unpacked."""
    entries = archive.infolist()
    texts = [entry for entry in entries if entry.filename.endswith(".json")]
    for what, parts, limit in (("", entries, MAX_BYTES), (" of JSON", texts, MAX_JSON_BYTES)):
        size = sum(entry.file_size for entry in parts)
        if size > limit:
            raise ValueError(
                f"it unpacks to {size / 2**20:,.0f} MiB{what}, and the limit is "
                f"{limit / 2**20:,.0f} MiB. Use fewer or smaller members."
            )
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise ValueError("it is compressed in a way that model files never are.")


def check_entries(archive: ZipFile) -> None:
    """Read every entry in small pieces, so that a wrong size or checksum costs no memory."""
    if damaged := archive.testzip():
        raise ValueError(f"its entry {damaged!r} is damaged. Copy the file again.")
