import numpy as np
import pandas as pd
import pytest

from combiner import Column, Combiner

STATIONS = 4


class Days:
    """Simulated forecasts for some stations. From day 60 on, `new` is the good one in the east."""

    def __init__(self, days=100, seed=0):
        random = np.random.default_rng(seed)
        self.day, station = np.divmod(np.arange(days * STATIONS), STATIONS)
        weather = random.normal(size=len(station))
        truth, self.is_east = 10 + 2 * weather + station, station >= 2
        switched = self.is_east & (self.day >= 60)
        self.X = pd.DataFrame(
            {
                "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(self.day, "D"),
                "station": np.array(list("abcd"))[station],
                "weather": weather.round(3),
                "old": (truth + random.normal(0, np.where(switched, 2, 0.2))).round(3),
                "new": (truth + random.normal(0, np.where(switched, 0.2, 2))).round(3),
            }
        )
        self.y = (truth + random.normal(0, 0.2, len(truth))).round(3)

    def __getitem__(self, days):
        rows = np.isin(self.day, np.arange(self.day[-1] + 1)[days])
        return self.X[rows], self.y[rows]

    def fitted(self, days=40, members=(), **options):
        listed = [Column("old"), Column("new"), *members]
        return Combiner(listed, **{"time": "day", "random_state": 0} | options).fit(*self[:days])

    def follow(self, model, first=40, last=100):
        """Predict each day and then learn it. Return all the predictions."""
        answers = []
        for day in range(first, last):
            answers.append(model.predict_table(self[day][0], weights=True))
            model.update(*self[day])
        return pd.concat(answers)


@pytest.fixture
def days():
    return Days()


@pytest.fixture
def make_days():
    return Days
