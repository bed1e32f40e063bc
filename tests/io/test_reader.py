"""One small table, saved in many ways, must always read as the clean file does."""

# ruff: noqa: RUF001

import gzip
import io
import uuid
import warnings
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from combiner.io import reader
from combiner.io.reader import open_table, read_table
from combiner.io.tables import delimited
from combiner.io.tables.options import ReadingOptions

CLEAN = "city,size,price\nMünchen,1.5,10\nKöln,-2.25,20\nDüsseldorf,,30\nKöln,4.5,40\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["München", "Köln", "Düsseldorf", "Köln"],
        "size": [1.5, -2.25, np.nan, 4.5],
        "price": [10.0, 20.0, 30.0, 40.0],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
ARFF = """% Flats, and what's asked for them
@RELATION flats

@attribute city {München, Köln, Düsseldorf}
@ATTRIBUTE 'size'\tNUMERIC % in m²
@attribute "price" real
@data
'München', 1.5, 10
% It's a comment, with commas, too
"Köln",-2.25,20 % and another
Düsseldorf,?,30
Köln,4.5,40
"""
ROWS = [list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadingOptions(**options)).reset_index(drop=True)

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace(",,", ",?,").replace(",", "   ").replace("   10", "\t10"),
    "padded": CLEAN.replace(",", ", "),
    "padded quotes": CLEAN.replace(",1.5", ', "1.5"'),
    "indented quotes": CLEAN.replace("Köln", ' "Köln"'),
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "title": "Prices by city, 2024\n\n" + GERMAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "export details": "Source:,Survey,\nYear:,2024,\n# made by a script\n" + CLEAN,
    "group names": "Where,Values,\n" + CLEAN,
    "units": f"{HEADER}\n,m2,EUR\n{BODY}",
    "ruled": f"{HEADER}\n---,---,---\n{BODY}".replace(",", " | "),
    "sep line": "sep=;\n" + GERMAN,
    "fenced": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("20\n", "20\n\n,,\n  \n") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator once": CLEAN.replace("20\n", "20,\n"),
    "arff": ARFF,
    "arff with a long header": ARFF.replace("@data", "%\n" * 99 + "@data").replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
    "parquet": EXPECTED.set_axis([7, 3, 1, 2]).astype({"city": "category"}).to_parquet(),
    "parquet of text": pd.read_csv(io.StringIO(CLEAN), dtype=str).to_parquet(),
    "xlsx": workbook(data=ROWS),
    "xlsx with margins": workbook(data=[["Prices"], [], *([None, *row] for row in ROWS)]),
    "xlsx behind notes": workbook(notes=[["Read me"], ["Made in May"]], data=ROWS),
}


@pytest.mark.parametrize("way", SAVED)
def test_reads_as_the_clean_file(read, way):
    pd.testing.assert_frame_equal(read(SAVED[way]), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "cp866", "utf-16-le"])
def test_cyrillic(read, encoding):
    text = "Город;Площадь, м2;Цена, руб\nМосква;1,5;7,5\nТверь;2,5;8,5\nКазань;3,5;9,5\n"
    table = read(text.encode(encoding))
    assert list(table) == ["Город", "Площадь, м2", "Цена, руб"]
    assert table.iloc[1].tolist() == ["Тверь", 2.5, 8.5]


@pytest.mark.parametrize("n_rows", [3, 400])
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *[(name, "{}") for name in ["price (€)", "size µm", "temp °C", "cost £", "µg at °C in €"]],
        *[("value", cell) for cell in ["{} €", "£{}", "{}°", "{} °C", "{} µm"]],
    ],
)
def test_a_lone_symbol_in_windows_1252(read, name, cell, n_rows):
    cells = [cell.format(row) for row in range(n_rows)]
    text = f"{name};y\r\n" + "".join(f"{cell};1,5\r\n" for cell in cells)
    assert read(text.encode("cp1252"), text=(name,))[name].tolist() == cells


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1250", ["Plzeň", "Třebíč", "Děčín", "Ústí", "Příbram", "Kroměříž"]),
        ("mac-roman", ["Köln", "München", "Düsseldorf"]),
        ("cp1252", ["Århus", "Tromsø", "Malmö"]),
        ("cp1253", ["Αθήνα", "Πάτρα", "Λάρισα"]),
        ("cp932", ["東京", "大阪", "さいたま"]),
    ],
)
def test_other_code_pages(read, encoding, towns):
    text = "town,y\n" + "".join(f"{town},1\n" for town in towns)
    assert read(text.encode(encoding))["town"].tolist() == towns


def test_repeated_categories_do_not_mislead_the_choice_of_code_page(read):
    towns = ["Köln", "München", "Düsseldorf", "köln"]
    rows = "".join(f"{row},5;{towns[row % 4]};{row}00,25 €\n" for row in range(400))
    table = read(f"Fläche m²;Stadt;Preis\n{rows}".encode("cp1252"))
    assert list(table) == ["Fläche m²", "Stadt", "Preis"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    table = read((HEADER + "\n" + "Bonn,1.5,10\n" * 30_000 + BODY).encode(encoding))
    assert table["city"].iloc[-2] == "Düsseldorf"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("floor area\n1.5\n2\n", [1.5, 2]),
        ("floor area\n1,5\n2,25\n3,5\n", [1.5, 2.25, 3.5]),
        ("home town\nNew York\nSan Jose\n", ["New York", "San Jose"]),
        ("when\n2024-01-01 10:00\n", [datetime(2024, 1, 1, 10)]),
    ],
)
def test_one_column(read, text, values):
    assert read(text).to_dict("list") == {text.split("\n")[0]: values}


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("flat name\tprice\nFlat 12\t1.5\nFlat 13\t2.5\n", ["Flat 12", 1.5]),
        ("flat name,price\nFlat 12,5\nFlat 13,6\n", ["Flat 12", 5]),
        ("tags,x,y\na;b,1.5,2\nc;d,2.5,3\n", ["a;b", 1.5, 2]),
        ("tags x y\na|b 1,5 2\nc|d 2,5 3\n", ["a|b", 1.5, 2]),
        ('1.5   8\t"red car"\n2.5   6\t"van"\n', [1.5, 8, "red car"]),
        ('x, note\n1, say "hi"\n2, "a, b"\n', [1, 'say "hi"']),
    ],
)
def test_other_marks_in_every_row_are_not_taken_for_the_separator(read, text, first):
    assert read(text).iloc[0].tolist() == first


def test_arff_quotes(read):
    text = "@relation r\n@attribute 'a b' string\n@attribute y real\n@data\n'it\\'s 5%, \"x\"',1\n"
    assert read(text).to_dict("list") == {"a b": ['it\'s 5%, "x"'], "y": [1]}


@pytest.mark.parametrize("first", ["a,1.5,2bbl", "a,?,2bbl", "a,1.5,mpfi"])
def test_without_a_header_columns_are_named_by_position(read, first):
    table = read(f"{first}\nb,2.5,2bbl\nc,3.5,1bbl\nd,4.5,2bbl\ne,5.5,mpfi\n")
    assert list(table) == ["1", "2", "3"]
    assert table["1"].tolist() == list("abcde")


@pytest.mark.parametrize("header", ["400,410,y", "0,1,2"])
def test_numbers_as_names(read, header):
    assert list(read(f"{header}\n1.5,2,3\n4.5,5,6\n")) == header.split(",")


def test_headers_of_r_pandas_and_numpy(read):
    with pytest.warns(UserWarning, match="row names"):
        assert read('"x" "y"\n"1" 5 6\n"2" 7 8\n')[["x", "y"]].iloc[0].tolist() == [5, 6]
    assert read(",x\n0,5\n1,7\n")["x"].tolist() == [5, 7]
    assert read("# x y\n5 6\n7 8\n").to_dict("list") == {"x": [5, 7], "y": [6, 8]}


def test_options_overrule_what_is_found(read):
    assert list(read("2019,2020\n1,2\n3,4\n", header=True)) == ["2019", "2020"]
    assert len(read("a,b\nc,d\n", header=False)) == 2
    assert list(read("a,b,c\nx,y,z\n1,2,3\n", skip_rows=1)) == ["x", "y", "z"]
    assert list(read('\ufeff"a",b\n1,2\n'.encode("utf-16-be"), encoding="utf-16-be")) == ["a", "b"]
    assert list(read("a:b\n1:2\n", separator=":")) == ["a", "b"]
    assert read("a\né\n".encode("mac-roman"), encoding="mac-roman")["a"][0] == "é"
    assert list(read(workbook(a=ROWS, b=[["x"], [1]]), sheet="B")) == ["x"]


def test_repeated_names_are_numbered(read):
    with pytest.warns(UserWarning, match="'x' is repeated"):
        assert list(read("x,x,\n1,2,3\n")) == ["x", "x (2)", "3"]


def test_many_repeated_names_get_one_note(read):
    with pytest.warns(UserWarning, match="'a' is repeated, as are 'b', 'c'") as notes:
        table = read(workbook(data=[list("abc") * 3, range(9)]))
    assert len(notes) == 1
    assert list(table)[::3] == ["a", "a (2)", "a (3)"]


def test_no_warning_of_the_workbook_library_gets_out(read):
    extension = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    plain = zipfile.ZipFile(io.BytesIO(SAVED["xlsx"]))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as extended:
        for name in plain.namelist():
            extended.writestr(name, plain.read(name).replace(b"</worksheet>", extension))
    with pytest.warns(UserWarning, match="extension"):
        openpyxl.load_workbook(file)
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(read(file.getvalue()), EXPECTED)


def test_a_row_of_totals_is_skipped_with_a_note(read):
    with pytest.warns(UserWarning, match="Row 6 holds totals"):
        pd.testing.assert_frame_equal(read(CLEAN + "Total,3.75,100\n"), EXPECTED)
    assert len(read(CLEAN.replace("Köln", "Total"))) == 4


def test_stored_numbers_are_never_taken_for_thousands(read):
    table = read(workbook(data=[["a", "b"], [25.461, "1.234,5"], [28.972, "2,5"]]))
    assert table.to_dict("list") == {"a": [25.461, 28.972], "b": [1234.5, 2.5]}
    with pytest.raises(ValueError, match="different decimal marks"):
        read(workbook(data=[["a"], [25.461], ["1.234,5"]]))


def test_formulas_without_values_are_noted(read):
    with pytest.warns(UserWarning, match="formulas without values"):
        read(workbook(data=[["a", "b"], [1, "=A2*2"]]))


def test_parquet_keeps_its_types(read):
    frame = pd.DataFrame(
        {
            "code": ["01", "A2"],
            "flag": [True, False],
            "count": pd.array([1, None], dtype="Int64"),
            "when": pd.to_datetime(["2024-01-01 01:00+01:00", None]),
        }
    )
    table = read(frame.to_parquet())
    assert table.iloc[0].tolist() == ["01", 1, 1, datetime(2024, 1, 1)]
    assert table.iloc[1].isna().tolist() == [False, False, True, True]


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_parquet_identifiers_and_bytes_are_text(read):
    key = uuid.UUID(int=2**127 + 255)
    keys = pa.array([key.bytes, None], pa.binary(16))
    columns = {
        "key": keys.cast(pa.uuid()) if hasattr(pa, "uuid") else keys,
        "old text": pa.array(["Köln".encode(), None]),
        "blob": pa.array([b"\xff", None], pa.large_binary()),
        "digest": pa.array([b"a\xfe", None], pa.binary(2)),
    }
    table = read(parquet(**columns))
    assert table.iloc[0].tolist() == [str(key), "Köln", "\\xff", "a\\xfe"]
    assert table.iloc[1].isna().all()


def test_parquet_columns_of_several_values_are_left_out_with_a_note(read):
    spans = pa.array(pd.interval_range(0, 1).array)
    interval = pa.array([b"\xff" * 12], pa.binary(12))
    with pytest.warns(UserWarning, match="Left out.*'wait', 'span', 'tags', 'place'"):
        table = read(parquet(wait=interval, span=spans, tags=[[1]], place=[{"x": 1}], y=[1.5]))
    assert table.to_dict("list") == {"y": [1.5]}


def archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        zipped.writestr("table.csv", CLEAN)
    return file.getvalue()


REFUSED = {
    "is empty": "",
    "no rows of data": HEADER,
    "Row 3 has 2 cell": CLEAN.replace("-2.25,", ""),
    "Row 3 has 4 cell": CLEAN.replace("-2.25,", "-2,25,"),
    "Row 72 opens a quote": "a,b\n" + "1,x\n" * 70 + '2,"y\n3,z\n',
    "Row 8 repeats the header": f"North,,\n{CLEAN}South,,\n{CLEAN}",
    "Row 6 repeats the header": workbook(data=ROWS + ROWS),
    "Row 6 has 1 cell.*delete it if it is a title": f"{CLEAN}South\n{CLEAN}",
    "ARFF file is sparse": ARFF.split("@data")[0] + "@data\n{1 1.5, 2 10}\n",
    "ARFF file lacks": ARFF.split("@data")[0],
    "gzip file is damaged": SAVED["gzip"][:-9],
    "damaged or cut off.*zip": SAVED["xlsx"][:-99],
    "damaged or cut off.*Parquet": SAVED["parquet"][:-99],
    "not an xlsx": archive(),
    "an xls or": b"\xd0\xcf\x11\xe0" + bytes(99),
    "not text": b"\x89PNG" + bytes(range(256)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(read, cause):
    with pytest.raises(ValueError, match=cause):
        read(REFUSED[cause])


def test_the_advice_on_two_tables_leads_to_one(read):
    rows = [f"{row},{row}.5" for row in range(100)]
    lines = ["North,", "a,b", *rows, ",", "South,", "a,b", "100,14.6 9"]
    with pytest.raises(ValueError, match=r"Row 105 repeats.*delete that row and any title"):
        read("\n".join(lines))
    del lines[103:105]
    with pytest.raises(ValueError, match=r"'14\.6 9' in row 104 of column 'b'.*Correct"):
        read("\n".join(lines))
    table = read("\n".join(lines).replace("14.6 9", "100.5"))
    assert table.to_dict("list") == {"a": list(range(101)), "b": list(np.arange(101) + 0.5)}


@pytest.mark.parametrize("block", [1, 9, 30])
def test_blocks_may_end_anywhere(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "_block_size", lambda width: block)
    path = tmp_path / "table.csv"
    path.write_bytes(b'x,y,note\r\n1.234,1,"a\r\nb\r\nc"\r\n\r\n2.345,2,5" disk\r\n0.5,3,"d\n,,\n"')
    table = read_table(path)
    assert table["note"].tolist() == ["a\r\nb\r\nc", '5" disk', "d\n,,"]
    assert table["x"].to_dict() == {2: 1.234, 4: 2.345, 5: 0.5}


def test_a_table_held_whole_has_a_limit_on_cells(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 11)
    with pytest.raises(ValueError, match="over 11 cells"):
        read(CLEAN)


def test_one_line_says_what_was_read(tmp_path):
    (path := tmp_path / "table.csv").write_text(SAVED["title"], encoding="utf-8")
    with open_table(path) as table:
        table.read(table.names)
    assert table.describe() == (
        "4 rows, 3 columns (2 number, 1 text); encoding utf-8, separator semicolon, "
        "decimal comma, 1 row(s) of titles or units skipped"
    )
