"""The spellings of gaps, numbers and dates, and what is refused as ambiguous."""

import csv
from datetime import datetime

import pytest

from combiner.io.reader import read_table
from combiner.io.tables.options import ReadingOptions


@pytest.fixture
def read(tmp_path):
    def read(cells, beside="1", separator="\t", **options):
        with (path := tmp_path / "table").open("w", encoding="utf-8", newline="") as file:
            rows = [("x", "other"), *((cell, beside) for cell in cells)]
            csv.writer(file, delimiter=separator).writerows(rows)
        return read_table(path, ReadingOptions(**options))["x"]

    return read


GAPS = ["", " ", "?", "NA", "N/A", "n/a", "n.a.", "NaN", "null", "None", "-", "--", "\u2014", "."]


@pytest.mark.parametrize("gap", [*GAPS, "#N/A", "#DIV/0!", "\\N", "<NA>", "missing"])
@pytest.mark.parametrize("value", ["1.5", "1,5", "2024-01-31"])
def test_gaps(read, gap, value):
    column = read([value, gap, value])
    assert column.isna().tolist() == [False, True, False]
    assert column.dtype.kind in "fM"


def test_none_and_na_are_categories_among_text(read):
    column = read(["EU", "NA", "None", "-", "", "?"])
    assert column.dropna().tolist() == ["EU", "NA", "None", "-"]


def test_infinity_is_missing_with_a_note(read):
    with pytest.warns(UserWarning, match="'-inf' in row 3"):
        assert read(["1", "-inf"]).isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, 1234.5) for cell in ["1,234.5", "1.234,5", "1 234,5", "1\u202f234,5", "1'234.5"]],
        *[(cell, 1234.5) for cell in ["+1234.5", "1.2345E+03", "1,2345e3", "$1,234.50"]],
        *[(cell, 1234.5) for cell in ["1.234,50 €", "1234,5 Kč", "USD 1234.5", "1234.5 m²"]],
        *[(cell, -12.5) for cell in ["\u221212.5", "(12.5)", "12.5-", "-$12.50", "($12.50)"]],
        *[(cell, 1234567) for cell in ["1,234,567", "1.234.567", "1 234 567", "12,34,567"]],
        *[(cell, 0.125) for cell in [".125", ",125", "0.125", "0,125", "12.5%", "12,5 %"]],
        *[(cell, 12) for cell in ["12.", "\uff11\uff12", " 12\xa0", "12 kg", "012.0"]],
        ("TRUE", 1),
        ("false", 0),
    ],
)
def test_numbers(read, cell, value):
    assert read([cell, cell]).tolist() == [value, value]


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "1/31/2024", "1/31/24"],
        *["31.01.2024", "31. 1. 2024", "31.01.24", "31-01-2024", "31 Jan 2024", "31-Jan-24"],
        *["January 31, 2024", "Wed, 31st January 2024", "31JAN2024", "2024-01-31T00:00:00Z"],
        *["2024-01-31T05:30:00+05:30", "2024-01-30 19:00:00-0500", "1/31/2024 12:00 AM"],
        *["2024-01-31 00:00:00.000000000", "2024-01-31 00:00:00 UTC"],
    ],
)
def test_dates(read, cell):
    assert read([cell]).tolist() == [datetime(2024, 1, 31)]


@pytest.mark.parametrize("cell", ["2024-03", "2024/03", "03/2024", "March 2024", "Mar-24"])
def test_a_month_is_its_first_day(read, cell):
    assert read([cell]).tolist() == [datetime(2024, 3, 1)]


def test_numbers_that_are_dates(read):
    column = read(["45322.75", "20240131"], dates=("x",))
    assert column.tolist() == [datetime(2024, 1, 31, 18), datetime(2024, 1, 31)]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "A13"],
        ["1st", "2nd", "3rd", "top", "low"],
        ["2bbl", "2bbl", "1bbl", "mpfi"],
        ["1.2.3", "1.2.10"],
        ["10-20", "20-30"],
        ["4-door", "2-door"],
    ],
)
def test_codes_are_text(read, cells):
    assert read(cells).tolist() == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["10", "11", "12 kg", "13"], "'12 kg' in row 4 of column 'x'"),
        (["12 kg", "11", "12", "13"], "'12 kg' in row 2 of column 'x'"),
        (["01", "02", "10", "11", "12", "about 5.5", "1.5"], "'about 5.5' in row 7"),
        (["10", "about 11", "12", "13"], "'about 11' in row 3.*--text"),
        (["$10", "$11", "€12"], "'€12' in row 4"),
        (["10%", "11%", "12"], "'12' in row 4"),
        (["1.5", "2,5"], "different decimal marks"),
        (["2024-01-31", "soon", "2024-02-01"], "'soon' in row 3"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' in row 3 .* not a date"),
        (["31/01/2024", "01/31/2024"], "day first"),
        (["01/02/2024", "03/04/2024"], "ambiguous.*--date-order"),
        (["1,234", "2,345"], "ambiguous.*--decimal"),
    ],
)
def test_refusals_name_the_cell(read, cells, cause):
    with pytest.raises(ValueError, match=cause):
        read(cells)


@pytest.mark.parametrize("cells", [["12 kg", "300 g"], ["007", "12"]])
def test_text_that_may_be_numbers_is_noted(read, cells):
    with pytest.warns(UserWarning, match="'x' is read as text"):
        assert read(cells).tolist() == cells


def test_text_option_accepts_stray_cells(read):
    assert read(["2", "4", "5more"], text=("x",)).tolist() == ["2", "4", "5more"]


def test_a_point_beside_decimal_commas_is_settled_by_the_option(read):
    table = {"cells": ["25.461", "28.972"], "beside": "27,3", "separator": ","}
    with pytest.raises(ValueError, match=r"column 'x' is ambiguous.*--decimal comma"):
        read(**table)
    assert read(**table, decimal=",").tolist() == [25461, 28972]
    assert read(**table, decimal=".").tolist() == [25.461, 28.972]


@pytest.mark.parametrize(
    ("cell", "beside", "separator", "value"),
    [
        ("1.234", "0.5", ";", 1.234),
        ("1.234", "1.234,5", ";", 1234),
        ("1,234", "0,5", "\t", 1.234),
        ("1,234", "0.5", "\t", 1234),
        ("1,234", "1", ",", 1234),
        ("1.234", "1", ",", 1.234),
    ],
)
def test_other_columns_settle_a_mark(read, cell, beside, separator, value):
    assert read([cell, cell], beside, separator).tolist() == [value, value]


def test_the_order_of_dates_comes_from_any_row_or_column_or_the_option(read):
    assert read(["01/02/2024"] * 99 + ["13/02/2024"]).iloc[0].month == 2
    assert read(["01/02/2024"], beside="02/13/2024").iloc[0].month == 1
    assert read(["01/02/2024"], date_order="day-first").iloc[0].month == 2
