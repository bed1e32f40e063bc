"""A small dense view of a sparse matrix or of texts, on which the stages can work."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from combiner.typing import Array

MAX_KEPT, KEPT_SHARE = 64, 0.02  # A column is kept as it is if this share of rows fill it.
MAX_COMPONENTS, MAX_WORDS = 32, 50_000
LASTING_SHARE = 0.5


def needs_reduction(X: Any) -> bool:
    return bool(sparse.issparse(X) or X.ndim == 1)


class Reduction:
    """The fullest columns, and a truncated SVD of the rest. Texts first become TF-IDF vectors.

    Attributes
    ----------
    kept_ : ndarray
        The positions of the columns that stay as they are.
    axes_ : ndarray of shape (columns, components)
    names_ : list of str
    """

    def fit(self, X: Any, seed: int) -> Self:
        self.words_ = None
        if not sparse.issparse(X):
            self.words_ = TfidfVectorizer(max_features=MAX_WORDS, token_pattern=r"\S*\w|\S")
            self.words_.fit([*X, "-"])  # so that even blank texts give a vocabulary
        matrix = self._matrix(X)
        filled = np.bincount(matrix.indices, minlength=matrix.shape[1])
        fullest = np.argsort(-filled, kind="stable")[:MAX_KEPT]
        is_kept = filled[fullest] >= min(KEPT_SHARE * matrix.shape[0], filled.max())
        self.kept_ = np.sort(fullest[is_kept | (matrix.shape[1] <= MAX_KEPT)])

        rest = _without_gaps(matrix)
        sizes = abs(rest).max(axis=0).toarray().ravel()
        # Columns in large units must not take all the components.
        scales = np.where(filled > 1, 1 / np.maximum(sizes, 1), 0)
        scales[self.kept_] = 0
        axes = _lasting_axes(rest @ sparse.diags(scales), seed)
        self.axes_ = (scales[:, None] * axes).astype(np.float32)
        labels = self.words_.get_feature_names_out()[self.kept_] if self.words_ else self.kept_
        self.names_ = [f"{'word' if self.words_ else 'column'} {label}" for label in labels]
        self.names_ += [f"component {1 + number}" for number in range(axes.shape[1])]
        return self

    def matched(self, X: Any) -> Any:
        """Return X in the form that it had at fit, or refuse it."""
        if (X.ndim == 1) != bool(self.words_):
            fitted = "a list of texts" if self.words_ else "a sparse matrix"
            raise ValueError(f"The model was fitted on {fitted}, and X must be one too.")
        return X if needs_reduction(X) else sparse.csr_matrix(np.asarray(X, dtype=float))

    def transform(self, X: Any) -> pd.DataFrame:
        matrix = self._matrix(X)
        components = _without_gaps(matrix).astype(np.float32) @ self.axes_
        view = np.hstack([matrix[:, self.kept_].toarray(), components], dtype=float)
        return pd.DataFrame(view, columns=self.names_)

    def _matrix(self, X: Any) -> Any:
        return self.words_.transform(X) if self.words_ else X


def _without_gaps(matrix: Any) -> Any:
    matrix = matrix.astype(float)
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix


def _lasting_axes(matrix: Any, seed: int) -> Array:
    """Return the leading singular vectors, as many as hold for rows that did not find them.

    On the others the training rows would spread out, and new rows would not.
    """
    most = min(MAX_COMPONENTS, matrix.shape[0] // 4, matrix.shape[1])
    if not most or not matrix.count_nonzero():
        return np.zeros((matrix.shape[1], 0))

    def axes(rows: Any, count: int) -> Array:
        return np.asarray(randomized_svd(rows, count, n_iter=3, random_state=seed)[2].T)

    order = np.random.default_rng(seed).permutation(matrix.shape[0])
    halves = [matrix[order[start::2]] for start in (0, 1)]
    found = axes(halves[0], most)
    own, other = (np.mean((half @ found) ** 2, axis=0) for half in halves)
    count = int(np.sum((other > LASTING_SHARE * own) & (own > 1e-12 * own[0])))
    return axes(matrix, count) if count else found[:, :0]
