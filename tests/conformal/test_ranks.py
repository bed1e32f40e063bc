import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from combiner.kernels import ranks


@pytest.mark.parametrize("percent", [80, 90, 95, 99])
def test_the_rank_is_exact_for_every_size(percent):
    for size in range(1, 201):
        scores = np.arange(1.0, size + 1)
        rank = next(r for r in range(size + 2) if 100 * r >= percent * (size + 1))
        if rank <= size:
            assert ranks.conformal_quantile(scores, percent / 100) == rank
        else:
            with pytest.warns(UserWarning, match=f"at least {100 // (100 - percent) - 1} cal"):
                assert ranks.conformal_quantile(scores, percent / 100) == np.inf
        assert ranks.counts_needed(size, percent / 100, np.ones(1)) == size + 1 - rank
        kept = ranks.conforms(ranks.p_values(scores, np.arange(1.0, size + 2)), percent / 100)
        assert kept.sum() == rank


@pytest.mark.parametrize(
    ("level", "eps"),
    [(np.float32(0.9), "1/10"), (1 - 0.7, "7/10"), (2 / 3, "1/3"), (1 - 1e-15, "1e-15")],
)
def test_a_level_is_read_as_it_was_meant(level, eps):
    assert ranks.significance(level) == Fraction(eps)


@pytest.mark.parametrize("level", [90, 0, 1, -0.1, np.nan, True, "0.9", None, [0.8, 0.9]])
def test_a_bad_level_is_refused(level):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        ranks.conformal_quantile(np.arange(100.0), level)


def test_p_values_count_ties_by_tau():
    rng = np.random.default_rng(0)
    values = [-np.inf, -1, 0, 0.3, 2, np.inf]
    calibration, scores, tau = (
        np.sort(rng.choice(values, 30)),
        rng.choice(values, 50),
        rng.random(50),
    )
    bags = np.column_stack([np.tile(calibration, (50, 1)), scores])
    greater, equal = (bags > scores[:, None]).mean(1), (bags == scores[:, None]).mean(1)
    assert_allclose(ranks.p_values(calibration, scores, tau), greater + tau * equal)


def test_rounding_does_not_break_a_tie():
    assert_array_equal(ranks.p_values(np.full(9, 0.3), np.array([0.1 + 0.2, 0.3001])), [1, 0.1])


def test_importing_ranks_loads_no_predictor():
    code = "import sys, combiner.kernels.ranks; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
