"""Conformal predictors: sets and p-values that are valid for exchangeable rows."""
