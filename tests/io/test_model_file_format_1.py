from pathlib import Path

import pandas as pd

import combiner

FOLDER = Path(__file__).parent


def test_a_file_of_the_first_format_still_predicts_as_it_did():
    stored = pd.read_csv(FOLDER / "format-1.csv", parse_dates=["sold"])
    rows, expected = stored.iloc[:, :4], stored.iloc[:, 4:]
    found = combiner.load(FOLDER / "format-1.combiner").predict_table(rows, weights=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
