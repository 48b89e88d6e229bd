"""A kernel support vector machine that stays usable on large tables."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils._param_validation import StrOptions

from metaopt.core.errors import InputError
from metaopt.data.splitting.sampling import sample_rows
from metaopt.detectors.base import COUNT, POSITIVE, MatrixClassifier, both_classes
from metaopt.detectors.rescaling import Rescaler

_KERNEL_CELLS = 1 << 20


class _QuietSVC(SVC):
    def _warn_from_fit_status(self) -> None:
        """Reaching `max_iter` goes into `notes_`; a warnings filter would not be thread-safe."""


@dataclass(kw_only=True, repr=False, eq=False)
class SVM(MatrixClassifier):
    """libsvm's classifier on rescaled numbers and category indicators.

    Its probabilities are a logistic function of the margin: they rank rows and agree with the
    machine's own decision, but are not calibrated.

    Parameters
    ----------
    max_rows : int or None
        A larger table is sampled by class, since training time grows with the square of the rows.
    min_rows : int or None
        A solver that reaches `max_iter` can be far from the answer, so it starts again on half
        of the rows, as long as that leaves this many. None never starts again.

    Attributes
    ----------
    support_share_ : float
        Support vectors for each row that it was fitted on.
    fit_status_ : int
        1 if the solver reached `max_iter` at its first try, as in scikit-learn, and otherwise 0.
    """

    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: str | None = None
    max_iter: int = 400_000
    max_rows: int | None = 20_000
    min_rows: int | None = 250
    categorical: Any = None
    random_state: int | None = 0

    _parameter_constraints: ClassVar = SVC._parameter_constraints | {
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid"})],
        "gamma": [POSITIVE, StrOptions({"scale"})],
        "degree": [COUNT],
        "max_rows": [COUNT, None],
        "min_rows": [COUNT, None],
    }

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> None:
        size = first = min(len(y), self.max_rows or len(y))
        converged = self._solve(X, y, sample_weight, size)
        self.fit_status_ = int(not converged)
        while not converged and self.min_rows and size // 2 >= self.min_rows:
            size //= 2
            converged = self._solve(X, y, sample_weight, size)
        if size < len(y):
            why = "its max_rows setting changes that"
            if size < first:
                why = f"on more, its solver did not converge in {self.max_iter:,} iterations"
            self.notes_ += (
                f"The SVM was fitted on a stratified sample of {size:,} of the {len(y):,} "
                f"training rows; {why}.",
            )
        if not converged:
            self.notes_ += (
                f"The SVM's solver stopped at {self.max_iter:,} iterations without converging, so "
                "its scores may be far off. Lower C, or raise max_iter.",
            )

    def _solve(self, X: np.ndarray, y: np.ndarray, weights: Any, size: int) -> bool:
        """Fit on a sample of `size` rows, and tell whether the solver converged."""
        rows = sample_rows(y, size, self.random_state or 0)
        X, y, weights = X[rows], y[rows], None if weights is None else weights[rows]
        if weights is not None and not np.bincount(y, weights).all():  # libsvm would drop it
            raise InputError("sample_weight is zero for a whole class. Leave out its rows instead.")
        self.rescaler_ = Rescaler(self.categorical).fit(X, y)
        scaled = self.rescaler_.transform(X).astype(np.float64)
        gamma = 1 / (scaled.shape[1] * scaled.var() or 1) if self.gamma == "scale" else self.gamma
        self.kernel_ = {"gamma": float(gamma), "degree": self.degree, "coef0": self.coef0}
        machine = _QuietSVC(
            kernel=self.kernel,
            C=self.C,
            class_weight=self.class_weight,
            max_iter=self.max_iter,
            random_state=0,
            **self.kernel_,
        ).fit(scaled, y, weights)
        self.vectors_, self.intercepts_ = machine.support_vectors_, machine.intercept_
        self.coefficients_, self.n_iter_ = _pair_coefficients(machine), machine.n_iter_
        self.support_share_ = len(self.vectors_) / len(y)
        return not machine.fit_status_

    def _proba(self, X: np.ndarray) -> np.ndarray:
        # Matrix products are many times quicker than libsvm's own row-by-row prediction.
        step = max(1, _KERNEL_CELLS // len(self.vectors_))
        margins = np.vstack([self._margins(X[at : at + step]) for at in range(0, len(X), step)])
        if len(self.classes_) == 2:
            return both_classes(expit(2 * margins[:, 0]))
        pairs = np.array(list(combinations(range(len(self.classes_)), 2)))
        first, second = np.eye(len(self.classes_))[pairs.T]
        votes = (margins >= 0) @ first + (margins < 0) @ second
        leads = margins @ (first - second)
        # The summed margins break ties, and never outweigh a vote.
        return softmax(2 * (votes + leads / (3 * (np.abs(leads) + 1))), axis=1)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        scaled = self.rescaler_.transform(X).astype(np.float64)
        kernel = pairwise_kernels(
            scaled, self.vectors_, self.kernel, filter_params=True, **self.kernel_
        )
        return kernel @ self.coefficients_ + self.intercepts_


def reached_max_iter(model: Any) -> bool:
    """Whether a fitted model is an SVM, or a pipeline that ends in one, that did not converge."""
    while isinstance(model, Pipeline):
        model = model[-1]
    return bool(getattr(model, "fit_status_", 0))


def _pair_coefficients(machine: SVC) -> np.ndarray:
    """libsvm's packed dual coefficients, as a column for each pair of classes."""
    owner = np.repeat(np.arange(len(machine.n_support_)), machine.n_support_)
    dual = machine.dual_coef_
    return np.column_stack(
        [
            dual[j - 1] * (owner == i) + dual[i] * (owner == j)
            for i, j in combinations(range(len(machine.n_support_)), 2)
        ]
    )
