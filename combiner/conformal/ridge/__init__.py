"""The full conformal predictor for ridge regression, in closed form.

Let Z be the design, M = Z'Z + alpha I, e the training residuals and h the leverages. For a query z
put c = Z M^-1 z and g = z' M^-1 z, and write a candidate target as y = prediction + (1 + g) t.
Refitted with (z, y), the model leaves the residual t on the query and e_i - c_i t on row i.
Deleted residuals are, up to a common factor, t and (e_i - c_i t) / s_i, where
s_i = (1 + g)(1 - h_i) + c_i^2. So every score is linear in t, and no candidate needs a refit.
"""
