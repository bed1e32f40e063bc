import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from combiner.cli import main


def _invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, [*map(str, arguments)], input=stdin, catch_exceptions=False)


@pytest.fixture(scope="session")
def succeeds():
    """Run the command line, and return its result."""

    def run(*arguments, stdin=None):
        result = _invoke(*arguments, stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def refuses():
    """Run the command line, and return its one line of refusal."""

    def run(*arguments):
        result = _invoke(*arguments)
        *notes, line = result.stderr.splitlines()
        assert (result.exit_code, result.stdout) == (2, "")
        assert line.startswith("Error: ")
        assert all(note.startswith(("Read ", "Note: ")) for note in notes)
        return line

    return run


@pytest.fixture(scope="session")
def flats():
    """Simulated flats, with every type of column."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "area": random.uniform(20, 120, 60).round(1),
            "town": random.choice(["Köln", "München", "NA"], 60),
            "code": random.choice(["007", "012", "A1"], 60),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 20, 60), "D"),
        }
    )
    price = 2 * table["area"] + 50 * (table["code"] == "007") + random.normal(size=60)
    return table.assign(price=price.round(2))


@pytest.fixture(scope="session")
def flats_model(tmp_path_factory, flats, succeeds):
    folder = tmp_path_factory.mktemp("flats")
    flats.to_csv(table := folder / "flats.csv", index=False)
    succeeds("fit", table, "--target", "price", "--models", "ridge,tree", "-o", folder / "model")
    return folder / "model"


@pytest.fixture
def folder(tmp_path, monkeypatch, flats):
    """Work in a folder that holds flats.csv."""
    monkeypatch.chdir(tmp_path)
    flats.to_csv("flats.csv", index=False)
    return tmp_path
