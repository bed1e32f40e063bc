import numpy as np
import pandas as pd
import pytest

from combiner import Column, Combiner, compare

SCRIPT = "<script>"
ATTACK = "</text></svg><script>document.title='ran'</script>"


@pytest.fixture(scope="package")
def experts():
    """Simulated: one member is right below 50 in a column named like a tag, the other above."""
    random = np.random.default_rng(0)
    place, y = random.uniform(0, 100, 400), random.normal(size=400)
    X = pd.DataFrame(
        {
            "town": random.choice(["<b>", r"$\frac{$", "_hidden", "東京\x00"], 400),
            SCRIPT: place,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.permutation(400), unit="D"),
            "_low": y + random.normal(0, np.where(place < 50, 0.05, 1)),
            ATTACK: y + random.normal(0, np.where(place < 50, 1, 0.05)),
        }
    )
    return X, y, [Column("_low"), Column(ATTACK)]


@pytest.fixture(scope="package")
def model(experts):
    X, y, members = experts
    return Combiner(members, random_state=0).fit(X, y)


@pytest.fixture(scope="package")
def comparison(experts):
    X, y, members = experts
    return compare(X, y, estimators=members, rules=["auto", "mean"], splits=3, random_state=0)


@pytest.fixture(params=["model", "comparison"])
def source(request):
    return request.getfixturevalue(request.param)
