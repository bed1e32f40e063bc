import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from combiner import make_model


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_trees_give_the_same_answer_in_any_units(name):
    X, y = make_friedman1(200, random_state=0)
    usual, tiny = (make_model(name, random_state=0).fit(X, y * unit) for unit in (1, 2.0**-40))
    assert_allclose(tiny.predict(X) * 2.0**40, usual.predict(X))
