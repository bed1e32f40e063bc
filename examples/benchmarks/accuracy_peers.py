"""What a user would pick instead, given the same held-out predictions and encoded features."""

from itertools import product

import numpy as np
from crepes import ConformalRegressor
from crepes.extras import DifficultyEstimator
from deskit import DEWSI, DEWSIV, LWSEI
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict

from combiner.kernels.simplex import convex_weights


def standardised(reference, rows):
    """Return y and both sets of predictions in standard units, and the way back."""
    mean, std = reference.y.mean(), reference.y.std()
    arrays = [(a - mean) / std for a in (reference.y, reference.predictions, rows.predictions)]
    return *arrays, lambda values: mean + std * values


def tuned_deskit(features, y, known, new_features, new):
    """Choose among three routers and three k by deskit's own leave-one-out."""

    def named(predictions):
        return {f"member {j}": predictions[:, j] for j in range(predictions.shape[1])}

    sample, trials = slice(None, None, 1 + len(y) // 1500), []
    for kind, k in product((DEWSI, DEWSIV, LWSEI), (15, 50, min(150, len(y) // 2))):
        router = kind(task="regression", k=k, **({"metric": "mse"} if kind is DEWSI else {}))
        router.fit(features, y, named(known))
        missed = router.predict(features[sample], named(known[sample]), loo=True) - y[sample]
        trials.append((missed @ missed, router))
    return min(trials, key=lambda trial: trial[0])[1].predict(new_features, named(new))


def peer_predictions(reference, rows):
    y, known, new, restore = standardised(reference, rows)
    residuals = y[:, None] - known
    stack = ExtraTreesRegressor(min_samples_leaf=3, max_features=0.5, random_state=0)
    stack.fit(np.hstack([reference.features, known]), y)
    predictions = {
        "global weights": new @ convex_weights(residuals, np.ones(len(y))),
        "best member": new[:, np.linalg.norm(residuals, axis=0).argmin()],
        "ridge stacking": RidgeCV().fit(known, y).predict(new),
        "forest stacking": stack.predict(np.hstack([rows.features, new])),
        "deskit, tuned": tuned_deskit(reference.features, y, known, rows.features, new),
    }
    return {name: restore(values) for name, values in predictions.items()}


def crepes_intervals(reference, rows):
    """Return ridge stacking's prediction, crepes' kNN difficulty, and its 90% bounds."""
    y, known, new, restore = standardised(reference, rows)
    folds = KFold(5, shuffle=True, random_state=0)
    residuals = y - cross_val_predict(RidgeCV(), known, y, cv=folds)
    learn, calibrate = slice(0, None, 2), slice(1, None, 2)
    estimator = DifficultyEstimator().fit(
        reference.features[learn], residuals=residuals[learn], k=25
    )
    conformal = ConformalRegressor()
    conformal.fit(residuals[calibrate], sigmas=estimator.apply(reference.features[calibrate]))
    prediction, difficulty = RidgeCV().fit(known, y).predict(new), estimator.apply(rows.features)
    bounds = conformal.predict_int(prediction, sigmas=difficulty, confidence=0.9)
    return restore(prediction), difficulty, restore(bounds)
