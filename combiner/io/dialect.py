"""Find the encoding and the separator of a text file."""

import re
from typing import BinaryIO

import chardet
import clevercsv

from combiner.io.cells import Kind, look_of, trim
from combiner.io.source import BLOCK_BYTES, blocks, peek

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
NO_SEPARATOR = "\x1f"  # Parsers want one even for a single column.
_SNIFFED_CHARACTERS = 50_000


def detect_encoding(stream: BinaryIO) -> str:
    """Name the encoding of a stream of text."""
    # Plain ASCII says nothing, so the detector is shown the first part that is something else.
    telling = (index for index, block in enumerate(blocks(stream)) if not block.isascii())
    sample = peek(stream, 2 * BLOCK_BYTES, next(telling, 0) * BLOCK_BYTES)
    encoding = chardet.detect(sample)["encoding"]
    return "utf-8" if encoding in (None, "ascii") else str(encoding)


def detect_separator(lines: list[str]) -> str:
    """Name the separator of a table from its first lines."""
    lines = [re.sub(" {2,}", " ", line.replace("\0", "")).strip(" \r\n") for line in lines]
    lines = [line for line in lines if line]
    data = lines[len(lines) // 2 :]
    candidates = set(SEPARATORS)
    if not any(look_of(word).kind is Kind.NUMBER for line in data for word in line.split()[:50]):
        candidates.discard(" ")  # Blanks between words alone are part of the text.
    if all(re.search("[;\t]", line) and not re.search(r"\D,|,\D", line) for line in data):
        candidates.discard(",")  # Decimal commas.
    is_column = all(look_of(trim(line).strip('"')).kind is not Kind.TEXT for line in data)
    sample = "\n".join(lines)[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=sorted(candidates))
    if dialect is None:
        raise ValueError("The separator is not clear. Name it with --separator.")
    # Lone values such as 1,5 or 31 Jan 2024, below a name that the separator would not split.
    names = [line for line in lines if look_of(trim(line).strip('"')).kind is Kind.TEXT]
    if is_column and names and dialect.delimiter not in names[-1]:
        return NO_SEPARATOR
    return str(dialect.delimiter or NO_SEPARATOR)
