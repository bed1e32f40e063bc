"""Random tables, written in random dialects by the standard library, read back equal."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pandas as pd
import pytest

from combiner.io.reader import read_table
from combiner.io.tables import delimited

WORDS = ["red", "dark blue", "a, b", "x;y", 'the "best"', "it's", "two\nlines", "NA", "=1+1", "a|b"]
WORDS += ["Köln", "São Paulo", "Москва", "東京", "C:\\temp\\"]
NAMES = ["size", "floor area", "price, net", "Höhe", "x1", "y", "цена", "rate (%)", "a;b", "kind"]
DATES = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S"]


def random_column(rng, kind, n_rows, decimal):
    """Return values and their spellings. The first value settles whatever could be ambiguous."""
    if kind == "text":
        values = ["green", *rng.choices(WORDS, k=n_rows - 1)]
        cells = list(values)
    elif kind == "date":
        days = [0] + [rng.randint(-9000, 9000) for _ in range(n_rows - 1)]
        values = [datetime(2020, 1, 25) + timedelta(day) for day in days]
        form = rng.choice(DATES)
        cells = [value.strftime(form) for value in values]
    else:
        digits, grouping = rng.randint(0, 6), rng.choice(["", "", ","])
        values = [round(rng.gauss(0, 10 ** rng.randint(0, 6)), digits) for _ in range(n_rows)]
        cells = [f"{value:{grouping}.{digits}f}" for value in values]
        values[0], cells[0] = 1234.5, f"{1234.5:{grouping}}"
        if decimal == ",":
            cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    return values, cells


def random_file(rng):
    n_rows, decimal = rng.choice([2, 3, 8, 30, 100]), rng.choice(".,")
    names = rng.sample(NAMES, rng.randint(2, 7))
    kinds = ["number", *rng.choices(["number", "number", "text", "date"], k=len(names) - 1)]
    columns = [random_column(rng, kind, n_rows, decimal) for kind in kinds]
    separator = rng.choice(",;\t| ")
    for kind, (values, cells) in list(zip(kinds, columns, strict=True))[1:]:
        gaps = ["?"] + ["NA", "-"] * (kind != "text") + [""] * (separator != " ")
        for row in rng.sample(range(1, n_rows), n_rows // 5):
            values[row], cells[row] = None, rng.choice(gaps)
    rows = [names, *map(list, zip(*(cells for _, cells in columns), strict=True))]
    if separator != " " and rng.random() < 0.2:
        rows = [[*row, ""] for row in rows]
    if rng.random() < 0.3:
        rows.insert(rng.randint(1, len(rows)), [])
    if rng.random() < 0.3:
        rows = [["Yearly report"], [], *rows]
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    table = pd.DataFrame({name: values for name, (values, _) in zip(names, columns, strict=True)})
    table = table.astype(dict.fromkeys(table.select_dtypes("datetime"), "datetime64[us]"))
    return table, gzip.compress(content) if rng.random() < 0.2 else content


@pytest.mark.parametrize("seed", range(200))
def test_random_tables_in_random_dialects(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(delimited, "_block_size", lambda width: 300)
    table, content = random_file(random.Random(seed))
    (path := tmp_path / "table").write_bytes(content)
    found = read_table(path).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=True)
