from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from combiner import Combiner
from combiner_plugins.reliability.opinion import SecondOpinion


def test_the_score_is_the_distance_from_the_other_models_prediction(curve):
    X, y, fresh = curve
    opinion = SecondOpinion(Ridge(alpha=1e-9))
    model = Combiner([lambda X: X[:, 0]], reliability=[opinion], random_state=0).fit(X, y)
    expected = abs(Ridge(alpha=1e-9).fit(X, y).predict(fresh) - fresh[:, 0])
    assert_allclose(model.predict_reliability(fresh).to_numpy()[:, 0], expected, atol=1e-4)


def test_auto_leaves_out_what_does_not_pay(curve):
    def chosen(members, rows=200):
        X, y = curve[0][:rows], curve[1][:rows]
        scores = Combiner(members, random_state=0).fit(X, y).predict_reliability(X)
        return list(scores.columns.unique("estimator"))

    assert chosen(["ridge"]) == ["boosting_opinion", "rbf_opinion", "kernel_opinion"]
    assert chosen(["kernel_ridge", "rbf"]) == ["boosting_opinion", "outlying"]
    assert chosen(["ridge"], rows=20) == ["disagreement"]
