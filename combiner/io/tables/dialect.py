"""Find the encoding and the separator of a text file."""

import re
from statistics import fmean, mode
from typing import BinaryIO

import chardet

from combiner.io.tables.cells import Kind, look_of, trim

_NO_SEPARATOR = "\x1f"  # Arrow wants one even for a single column.
# Of two that fit equally well, the earlier one is less likely to be a part of the text.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
SEPARATORS[_NO_SEPARATOR] = "none"
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"?'  # A cell in quotes, which the end of the text may cut off.
# What spreadsheets write. Every further candidate is one more way to misread a lone € or °.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp866", "koi8-r"),
    *("cp874", "cp932", "cp950", "euc-kr", "gb18030", "mac-roman"),
)
_SAMPLE_BYTES = 2**17
_COMMA_OUTSIDE_NUMBER = r"\D,|,\D"


def detect_encoding(stream: BinaryIO) -> str:
    """Name the encoding of a stream of text."""
    found = chardet.detect(_telling_bytes(stream), include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"  # What is no text is refused when it is decoded.


def _telling_bytes(stream: BinaryIO) -> bytes:
    """Return the first words that are not ASCII, once each: digits and repeats drown them."""
    stream.seek(0)
    while block := stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES):
        if b"\0" in block:  # UTF-16 cannot be cut into words.
            return block[:_SAMPLE_BYTES]
        if not block.isascii():
            words = dict.fromkeys(re.findall(rb"[@-\xff]+", block))
            return b" ".join(word for word in words if not word.isascii())
    return b""


def detect_separator(head: str) -> str:
    """Name the separator of a table from its first lines."""
    # What stands in quotes says nothing about the separator.
    masked = re.sub(rf"(?<![^,;|\s]){QUOTED}", '"q"', head)
    lines = [line.strip(" ") for line in re.split("[\r\n]", masked) if trim(line)]
    data = lines[len(lines) // 2 :]  # These are surely below any titles.
    evenness = {mark: _evenness(lines, data, mark) for mark in _candidates(lines, data)}
    if " " in evenness and _spaces_are_text(data, evenness):
        del evenness[" "]
    merits = {mark: even * (1 + _share_of_values(data, mark)) for mark, even in evenness.items()}
    return max(merits, key=merits.__getitem__, default=_NO_SEPARATOR)


def _candidates(lines: list[str], data: list[str]) -> list[str]:
    """Return the marks that stand in most lines of data, other than as a part of a value."""
    marks = [mark for mark in SEPARATORS if _in_most(data, re.escape(mark))]
    if {";", "\t", "|"} & {*marks} and not _in_most(data, _COMMA_OUTSIDE_NUMBER):
        marks = [mark for mark in marks if mark != ","]
    names = [line for line in lines if look_of(line).kind is Kind.TEXT]
    if names and _share_of_values(data, _NO_SEPARATOR) == 1:
        # Lone values such as 1,5 or 31 Jan 2024 are split only if the name above them is.
        return [mark for mark in marks if mark in names[-1]]
    return marks


def _spaces_are_text(data: list[str], evenness: dict[str, float]) -> bool:
    """Say whether spaces part only words, or another mark parts the rows as evenly."""
    if not _share_of_values(data, " ") and not _in_most(data, '"q"'):
        return True
    rivals = [";", "|"]
    if _in_most(data, _COMMA_OUTSIDE_NUMBER):
        rivals.append(",")
    if not _in_most(data, r"\d  +[-\d]"):  # Aligned columns mix tabs with their spaces.
        rivals.append("\t")
    return any(evenness.get(mark, 0) >= evenness[" "] for mark in rivals)


def _in_most(lines: list[str], pattern: str) -> bool:
    return 2 * sum(bool(re.search(pattern, line)) for line in lines) >= len(lines) > 0


def _evenness(lines: list[str], data: list[str], mark: str) -> float:
    """Return the share of lines that a mark cuts into as many cells as it does most data."""
    width = mode(len(_cut(line, mark)) for line in data if mark in line)
    return fmean(len(_cut(line, mark)) == width for line in lines)


def _share_of_values(data: list[str], mark: str) -> float:
    cells = (cell for line in data for cell in _cut(line, mark)[:50])
    return fmean(look_of(trim(cell)).kind is not Kind.TEXT for cell in cells)


def _cut(line: str, mark: str) -> list[str]:
    return line.split(None if mark == " " else mark)
