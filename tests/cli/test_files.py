"""What the commands do to files that exist already, and with columns that are no features."""

import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

import combiner

pytestmark = pytest.mark.usefixtures("folder")

FIT = ("fit", "flats.csv", "--target", "price", "--models", "ridge", "-o")


@pytest.mark.parametrize(
    ("name", "method"), [("test.csv", "to_csv"), ("test.xlsx", "to_excel"), ("test", "to_parquet")]
)
def test_a_model_never_replaces_a_table(flats, refuses, name, method):
    getattr(flats, method)(name)
    before = Path(name).read_bytes()
    assert f"{name} exists and is not a model file" in refuses(*FIT, name)
    assert Path(name).read_bytes() == before


def test_a_model_replaces_a_model_or_an_empty_file(flats_model, succeeds):
    shutil.copy(flats_model, "old")
    Path("empty").touch()
    for name in ("old", "empty"):
        succeeds(*FIT, name)
        assert list(combiner.load(name).named_estimators_) == ["ridge"]


def test_standard_output_by_name_is_appended_to(flats_model, succeeds):
    arguments = ["predict", str(flats_model), "flats.csv"]
    (log := Path("log")).write_text("earlier\n")
    with log.open("a") as stream:
        command = [sys.executable, "-m", "combiner.cli", *arguments, "-o", "/dev/stdout"]
        subprocess.run(command, stdout=stream, check=True)
    assert log.read_text() == "earlier\n" + succeeds(*arguments).stdout


def test_parquet_keys_and_lists_are_left_out_and_keys_can_be_kept(flats, succeeds):
    keys = [uuid.UUID(int=2**127 + row) for row in range(len(flats))]
    table = pa.Table.from_pandas(flats.assign(tags=[[1, 2]] * len(flats)))
    table = table.append_column("key", pa.array([key.bytes for key in keys], pa.binary(16)))
    pyarrow.parquet.write_table(table, "flats.parquet")
    notes = succeeds("fit", "flats.parquet", *FIT[2:], "model").stderr
    assert "records or intervals: 'tags'" in notes
    assert "like an ID: 'key'" in notes
    output = succeeds("predict", "model", "flats.parquet", "--keep", "key").stdout
    assert output.splitlines()[1].startswith(f"{keys[0]},")
