"""What metaopt's own classifiers share: checks on the way in, labels on the way out."""

from abc import ABC, abstractmethod
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from metaopt.core.errors import InputError, import_extra
from metaopt.detectors.fitting import checked_fit_params

COUNT = Interval(Integral, 1, None, closed="left")
WHOLE = Interval(Integral, 0, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="right")
BELOW_ONE = Interval(Real, 0, 1, closed="left")


class MatrixClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier over the Encoder's matrix. A subclass is a dataclass of its settings."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    #: Its fit parameters are those of `_fit`.
    passes_on_params: ClassVar = True
    #: The optional library that it needs.
    extra: ClassVar[str]

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params` may hold `sample_weight`, except for a network."""
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        require_two_classes(self.classes_)
        self.notes_: tuple[str, ...] = ()
        self._fit(X, codes, **checked_fit_params(self, params, codes))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._proba(validate_data(self, X, dtype=np.float32, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _validate_params(self) -> None:
        if hasattr(self, "extra") and not find_spec(self.extra):
            import_extra(self.extra, self.extra)  # raises, and says how to install it
        super()._validate_params()

    @abstractmethod
    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        """Learn from a float32 matrix and class codes from 0."""

    @abstractmethod
    def _proba(self, X: np.ndarray) -> np.ndarray:
        """Class probabilities in float64."""


def require_two_classes(classes: np.ndarray) -> None:
    """Refuse training rows that leave nothing to tell apart."""
    if len(classes) < 2:
        raise InputError(
            "The training rows hold one class only, and a detector needs at least two. "
            "Add rows of another class."
        )


def both_classes(second: np.ndarray) -> np.ndarray:
    """A column for each class; a flat array is the probability of the second of two."""
    second = second.astype(np.float64)
    return np.column_stack([1 - second, second]) if second.ndim == 1 else second
