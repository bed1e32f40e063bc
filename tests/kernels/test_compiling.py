import numba
import pytest

from combiner.kernels.compiling import compiled


def test_a_kernel_compiles_where_no_cache_can_be_kept():
    double = eval("lambda x: 2 * x")  # Without a source file, numba has no place for a cache.
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert compiled()(double)(4) == 8
