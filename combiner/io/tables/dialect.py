"""Find the encoding and the separator of a text file."""

import re
from typing import BinaryIO

import chardet
import clevercsv

from combiner.io.tables.cells import Kind, look_of
from combiner.io.tables.source import BLOCK_BYTES, blocks, peek

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
NO_SEPARATOR = "\x1f"  # Parsers want one even for a single column.
_SNIFFED_CHARACTERS = 50_000
_WORD = re.compile(rb"[@-\xff]+")
_QUOTED = re.compile(r'(?<![^,;|\s])"[^"]*+(?:""[^"]*+)*+"')


def detect_encoding(stream: BinaryIO) -> str:
    """Name the encoding of a stream of text."""
    # Plain ASCII says nothing, so the detector is shown the first part that is something else.
    telling = (index for index, block in enumerate(blocks(stream)) if not block.isascii())
    sample = peek(stream, 2 * BLOCK_BYTES, next(telling, 0) * BLOCK_BYTES)
    encoding = chardet.detect(sample)["encoding"]
    if encoding and not encoding.lower().startswith("utf") and not sample.isascii():
        # Digits, and the same few categories on every row, drown the language that tells
        # one code page from another.
        words = b" ".join(dict.fromkeys(_WORD.findall(sample)))
        encoding = chardet.detect(words)["encoding"] or encoding
    return "utf-8" if encoding in (None, "ascii") else str(encoding)


def detect_separator(lines: list[str]) -> str:
    """Name the separator of a table from its first lines."""
    # Quoted cells and padding say nothing about the separator, and would mislead the detector.
    text = re.sub(" {2,}", " ", _QUOTED.sub('"q"', "".join(lines).replace("\0", "")))
    lines = [line.strip(" ") for line in re.split("[\r\n]", text) if line.strip()]
    if not (candidates := _candidates(lines)):
        return NO_SEPARATOR
    sample = "\n".join(lines)[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise ValueError("The separator is not clear. Name it with --separator.")
    return str(dialect.delimiter or NO_SEPARATOR)


def _candidates(lines: list[str]) -> list[str]:
    """Return the marks that stand in most lines, other than as a part of a value."""
    data = lines[len(lines) // 2 :]
    marks = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in data) >= len(data) > 0]
    if {";", "\t", "|"} & {*marks} and not any(re.search(r"\D,|,\D", line) for line in data):
        marks = [mark for mark in marks if mark != ","]  # Decimal commas.
    words = [word for line in data for word in line.split()[:50]]
    if all(look_of(word).kind is Kind.TEXT and word != '"q"' for word in words):
        marks = [mark for mark in marks if mark != " "]  # Blanks within text.
    names = [line for line in lines if look_of(line).kind is Kind.TEXT]
    if names and all(look_of(line).kind is not Kind.TEXT for line in data):
        # Lone values such as 1,5 or 31 Jan 2024 are split only if the name above them is.
        marks = [mark for mark in marks if mark in names[-1]]
    return marks
