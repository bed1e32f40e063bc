"""What only a process of its own can show: imports, plugin files, signals and limits."""

import gzip
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from combiner.io.tables.options import MAX_BYTES, MAX_LINE_CHARACTERS
from combiner.limits import MAX_COLUMNS, MAX_MEMBERS

pytestmark = pytest.mark.usefixtures("folder")

FIT = ("fit", "flats.csv", "--target", "price", "-o", "model")
PLUGIN = """
from sklearn.dummy import DummyRegressor
from combiner import Plugin, hookimpl

class Level(DummyRegressor):
    pass

@hookimpl
def combiner_models():
    yield Plugin("level", "[bold]One value[/]", Level)
"""


def run(*arguments, caps=()):
    def apply_caps():
        for kind, cap in caps:
            resource.setrlimit(kind, (cap, cap))

    command = [sys.executable, "-m", "combiner.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=apply_caps)


@pytest.mark.parametrize("command", [[], ["fit"], ["predict"], ["plugins"]])
def test_help_imports_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "combiner.cli", *command, "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "rich", "sklearn"}


def test_plugins_lists_files_and_failures():
    Path("mine.py").write_text(PLUGIN)
    Path("broken.py").write_text("raise RuntimeError('no licence')")
    result = run("plugins", "--plugin", "mine.py", "--plugin", "broken.py")
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "model level mine.py [bold]One value[/]" in rows
    assert "failed broken.py RuntimeError: no licence" in rows
    assert result.stderr == "Note: The plugin broken.py did not load: RuntimeError: no licence\n"


@pytest.mark.slow
def test_a_plugin_file_needs_to_be_given_and_trusted():
    Path("mine.py").write_text(PLUGIN)
    assert run(*FIT, "--plugin", "mine.py", "--models", "ridge,level").returncode == 0
    refused = run("predict", "model", "flats.csv")
    assert refused.returncode == 2
    trust = refused.stderr.split("--trust ")[-1].split()[0]
    result = run("predict", "model", "flats.csv", "--plugin", "mine.py", "--trust", trust)
    assert len(result.stdout.splitlines()) == 61
    plain = trust.removeprefix("combiner_file_")
    opening = f"import combiner, mine; combiner.load('model', trusted=[{plain}])"
    subprocess.run([sys.executable, "-c", opening], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_full_disk_leaves_the_old_file(folder, flats, flats_model, name):
    pd.concat([flats] * 20).assign(area=np.linspace(20, 99, 1200)).to_csv("flats.csv", index=False)
    Path(name).write_text("old")
    caps = [(resource.RLIMIT_FSIZE, 10_000)]
    result = run("predict", flats_model, "flats.csv", "-o", name, caps=caps)
    assert result.returncode == 2
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["Read", "Error:"]
    assert {path.name for path in folder.iterdir()} == {"flats.csv", name}
    assert Path(name).read_text() == "old"


def too_wide(path):
    path.write_text(("1," * MAX_COLUMNS + "1\n") * 50)


def endless_line(path):
    path.write_bytes(gzip.compress(b"1," * 50 * MAX_LINE_CHARACTERS, 1))


def too_large(path):
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)


def too_large_unpacked(path):
    path.write_bytes(gzip.compress(b"1,2\n" * 2**22) * (MAX_BYTES // 2**24 + 1))


def too_large_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = MAX_BYTES + 1


def too_much_repeated_text(path):
    text = pd.Categorical.from_codes(np.zeros(50_000, dtype=int), ["x" * 100_000])
    pd.DataFrame({"text": text, "price": 1.0}).to_parquet(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        too_wide,
        endless_line,
        too_large,
        too_large_unpacked,
        too_large_workbook,
        too_much_repeated_text,
    ],
)
def test_past_a_limit_the_refusal_takes_little_time_and_memory(folder, write):
    write(folder / "flats.csv")
    result = run(*FIT, caps=[(resource.RLIMIT_DATA, 2**31), (resource.RLIMIT_CPU, 30)])
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert "limit" in line


def test_too_many_members(refuses):
    models = ",".join(f"knn(n_neighbors={count + 1})" for count in range(MAX_MEMBERS + 1))
    assert "limit is 200" in refuses(*FIT, "--models", models)
