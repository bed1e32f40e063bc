import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from combiner.io import writer
from combiner.io.writer import write_table

READERS = {
    "out.csv": pd.read_csv,
    "OUT.CSV.gz": pd.read_csv,
    "out.tsv": lambda path: pd.read_csv(path, sep="\t"),
    "out.xlsx": pd.read_excel,
    "out.parquet": pd.read_parquet,
}
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-5 kg"]


@pytest.mark.parametrize("name", READERS)
def test_chunks_come_back_as_one_table(tmp_path, name):
    table = pd.DataFrame({"a, b": ['say "x"', "two\nlines", "Köln"], "y": [-0.1, np.nan, 1e-30]})
    write_table([table[:1], table[1:]], tmp_path / name)
    pd.testing.assert_frame_equal(READERS[name](tmp_path / name), table)


def test_in_csv_formulas_get_an_apostrophe_and_numbers_never_do(tmp_path):
    harmless = ["-5", "-1,5", "+1.5e-3", "-12%", "-", "a=b", "a\r=1", "a;=1"]
    write_table(pd.DataFrame({"=name": FORMULAS + harmless}), path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'" + text for text in ["=name", *FORMULAS]] + harmless


def test_in_xlsx_text_stays_text(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "#N/A", "<script>", "a\x00"], "y": np.inf})
    write_table(table, path := tmp_path / "out.xlsx")
    first, second = openpyxl.load_workbook(path).active.columns
    assert [cell.value for cell in first] == ["=name", "=1+1", "#N/A", "<script>", "a\\x00"]
    assert {cell.data_type for cell in first} == {"s"}
    assert second[1].value == "inf"


def test_standard_output_carries_no_escape_codes(capsys):
    write_table(pd.DataFrame({"\x1b[2J": ["\x1b]0;title\x07"]}))
    assert capsys.readouterr().out == '\\x1b[2J\n"\\x1b]0;title\\x07"\n'


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_midway_leaves_only_the_old_file(tmp_path, name, failure):
    def chunks():
        yield pd.DataFrame({"y": [1.0]})
        raise failure

    (path := tmp_path / name).write_text("old")
    with pytest.raises(type(failure)):
        write_table(chunks(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_unknown_formats_and_overfull_sheets_are_refused(tmp_path, monkeypatch):
    table = pd.DataFrame({"y": [1.0, 2.0]})
    with pytest.raises(ValueError, match=r"use \.csv"):
        write_table(table, tmp_path / "out.xls")
    monkeypatch.setattr(writer, "MAX_SHEET_ROWS", 1)
    with pytest.raises(ValueError, match="holds 1 rows"):
        write_table(table, tmp_path / "out.xlsx")
