"""Open a path or standard input as bytes that can be read more than once."""

import gzip
import os
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from combiner.io.tables.options import check_size

BLOCK_BYTES = 2**16


@contextmanager
def open_bytes(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file, or standard input for "-", as a seekable stream with gzip undone."""
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        if path == "-" or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.writelines(blocks(stream))
            stream = copy
        check_size(stream.seek(0, os.SEEK_END))
        if peek(stream, 2) == b"\x1f\x8b":
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
            try:  # A huge or damaged file is refused before any of it is parsed.
                deque(blocks(stream), maxlen=0)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"The gzip file is damaged or cut off ({error}).") from error
            stream.seek(0)
        yield stream


def peek(stream: BinaryIO, size: int, start: int = 0) -> bytes:
    """Return some bytes of a stream, and rewind it."""
    stream.seek(start)
    data = stream.read(size)
    stream.seek(0)
    return data


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield the rest of a stream, refusing it as soon as it passes the limit on size."""
    size = 0
    while block := stream.read(BLOCK_BYTES):
        size += len(block)
        check_size(size)
        yield block
