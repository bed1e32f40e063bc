"""Exact results of refitting scikit-learn's models, found without refitting them."""

from typing import Any

from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from combiner_plugins.adapters.closed_forms.base import ClosedForm
from combiner_plugins.adapters.closed_forms.gaussian_process import GaussianProcessForm
from combiner_plugins.adapters.closed_forms.linear import LeastSquaresForm, RidgeForm
from combiner_plugins.adapters.closed_forms.neighbours import NeighboursForm
from combiner_plugins.adapters.closed_forms.scaled_ridge import ScaledRidgeForm
from combiner_plugins.adapters.pipelines import behaves_as, learns_nothing

__all__ = ["ClosedForm", "form_of"]

_FORMS: dict[type, type[ClosedForm]] = {
    Ridge: RidgeForm,
    LinearRegression: LeastSquaresForm,
    KNeighborsRegressor: NeighboursForm,
    GaussianProcessRegressor: GaussianProcessForm,
}


def form_of(transformers: list[Any], regressor: Any) -> type[ClosedForm] | None:
    """Return the form that fits a pipeline's steps, if any does."""
    form = next((form for kind, form in _FORMS.items() if behaves_as(regressor, kind)), None)
    if form is None or not all(map(learns_nothing, transformers[:-1])):
        return None
    if not transformers or learns_nothing(transformers[-1]):
        return form
    # A refit moves a scaler too. With an intercept, that can change only a linear model's penalty.
    scaler = transformers[-1]
    if behaves_as(scaler, StandardScaler) and getattr(regressor, "fit_intercept", False):
        return ScaledRidgeForm if form is RidgeForm and scaler.with_std else form
    return None
