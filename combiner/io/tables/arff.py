"""Weka's ARFF, which is CSV below a list of names, with other quotes and with comments."""

import re
from collections.abc import Iterable

from combiner.io.tables.layout import Layout
from combiner.io.tables.options import check_width

_QUOTED = r"""'(?:[^'\\\r\n]|\\.)*+'|"(?:[^"\\\r\n]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)", re.IGNORECASE)


def read_header(lines: Iterable[str]) -> Layout | None:
    """Return the layout that an ARFF file declares, or None for any other text."""
    stripped = enumerate(map(str.strip, lines), start=1)
    statements = ((number, line) for number, line in stripped if line[:1] not in ("", "%"))
    if not next(statements, (0, ""))[1].lower().startswith("@relation"):
        return None
    names = []
    for number, line in statements:
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquote(attribute[1]))
            check_width(len(names))
        elif names and line.lower().startswith("@data"):
            if next(statements, (0, ""))[1].startswith("{"):
                raise ValueError("This ARFF file is sparse. Save it as dense ARFF or as CSV.")
            return Layout(names, len(names), start=number)
    raise ValueError("This ARFF file lacks its @attribute lines or its @data line.")


def as_csv(text: str) -> str:
    """Quote the cells of whole lines as CSV does, and empty the comments."""

    def respell(found: re.Match[str]) -> str:
        return "" if found[0][0] == "%" else '"' + _unquote(found[0]).replace('"', '""') + '"'

    return re.sub(rf"(?<![^,\s])(?:{_QUOTED}|%[^\r\n]*)", respell, text)


def _unquote(text: str) -> str:
    return re.sub(r"""\\([\\'"%])""", r"\1", text[1:-1]) if text[0] in "'\"" else text
