"""metaopt only classifies: the checks that a target holds classes, and that a model gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from metaopt.core.errors import InputError
from metaopt.data.names import count_of

_REFUSAL = "Unknown label type: y holds {}, and metaopt only classifies. Give each row one class."


def class_labels(y: Any) -> Any:
    """`y` as one label for each row. Continuous and multi-label targets are refused."""
    if isinstance(y, pd.Categorical):
        return y
    ragged = isinstance(y, list) and y and is_list_like(y[0]) and len(set(map(len, y))) > 1
    labels = np.asarray(y, object if ragged else None)
    if labels.shape[1:] == (1,):
        labels = labels.ravel()
    if labels.ndim > 1 or any(map(is_list_like, labels.flat[:1])):
        raise InputError(_REFUSAL.format("several labels for a row"))
    distinct = pd.unique(labels.ravel()).tolist() if labels.dtype.kind in "fO" else ()
    if any(isinstance(c, float) and not (np.isnan(c) or c.is_integer()) for c in distinct):
        raise InputError(_REFUSAL.format("continuous numbers"))
    return labels


def require_classifier(estimator: Any) -> None:
    """Refuse an estimator, or a pipeline, whose predictions say that they are not classes."""
    # Reading a file needs no scikit-learn, which takes a second to import.
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    kind = isinstance(estimator, BaseEstimator) and get_tags(estimator).estimator_type
    if kind and kind != "classifier":
        raise InputError(
            f"{type(estimator).__name__} is of the type {kind!r}, and metaopt only scores "
            "classifiers. Give one such as RidgeClassifier(), with class labels as y."
        )


def label_codes(y: Any, rows: int) -> tuple[np.ndarray, list[Any]]:
    """Any labels as codes from 0, and the label of each code. A Categorical keeps its order."""
    y = class_labels(y)
    if np.shape(y) != (rows,):
        raise InputError(
            f"y must hold one label for each of the {rows:,} rows, but its shape is {np.shape(y)}."
        )
    codes, classes = pd.factorize(y, sort=True)
    if missing := int((codes < 0).sum()):
        raise InputError(f"{count_of(missing, rows)} have no label. Label them or remove them.")
    return codes, classes.tolist()


def require_classes(y: np.ndarray, classes: Sequence[Any], subject: str, advice: str = "") -> None:
    """Refuses rows of fewer than two classes."""
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        held = (
            f"only one class, {str(classes[present[0]])!r}" if len(present) else "no labelled rows"
        )
        raise InputError(
            f"{subject} has {held}, and a detector needs at least two classes to learn from. "
            f"{advice or 'Add rows of another class'}."
        )
