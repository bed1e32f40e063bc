"""The built wheel and the example plugin, installed where the checkout cannot be seen."""

import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_fits_and_predicts_with_an_installed_plugin(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    run(
        programs / "pip",
        "install",
        "--no-compile",
        *tmp_path.glob("*.whl"),
        ROOT / "examples" / "plugin",
    )

    assert "combiner-example-plugin" in run(programs / "combiner", "plugins")
    table = ROOT / "examples" / "simulated_flats.csv"
    options = ["--models", "quadratic,knn", "--reliability", "spread", "--report", "report.html"]
    run(programs / "combiner", "fit", table, "--target", "rent", "-o", "model", *options)
    trust = [f"--trust=combiner_example_plugin.{name}" for name in ("Quadratic", "Spread")]
    run(programs / "combiner", "predict", "model", table, "--weights", "-o", "out.csv", *trust)

    predicted = pd.read_csv(tmp_path / "out.csv")
    assert predicted["prediction"].corr(pd.read_csv(table)["rent"]) > 0.95
    assert 0 < predicted["weight_quadratic"].mean() < 1
    assert "<svg" in (tmp_path / "report.html").read_text()
