"""Scores of confusion matrices, for whole stacks `(..., true class, predicted class)` at once.

Class 0 is benign and every other is an attack. A zero denominator gives 0. A metric that
needs more than the matrix, such as `roc_auc`, is a scikit-learn scorer: see `resolve_scorer`.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from metaopt.core.errors import InputError, unknown

Metric = Callable[[np.ndarray], np.ndarray]
# Of a fitted classifier, validation rows and their labels.
Scorer = Callable[[Any, Any, np.ndarray], float]


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts by true and predicted class, from class codes."""
    cells = np.asarray(truth, np.intp) * classes + np.asarray(predicted, np.intp)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def accuracy(counts: np.ndarray) -> np.ndarray:
    """The share of the rows that get their own class."""
    return _share(_hits(counts).sum(-1), counts.sum((-2, -1)))


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    """The mean recall of the classes that have validation rows."""
    return mean_share(_hits(counts), counts.sum(-1))


def f1(counts: np.ndarray) -> np.ndarray:
    """F1 of attack against benign; an attack taken for another attack is still caught."""
    caught = counts[..., 1:, 1:].sum((-2, -1))
    return _share(2 * caught, counts[..., 1:, :].sum((-2, -1)) + counts[..., 1:].sum((-2, -1)))


def recall(counts: np.ndarray) -> np.ndarray:
    """The share of attacks that raise an alarm."""
    return _share(counts[..., 1:, 1:].sum((-2, -1)), counts[..., 1:, :].sum((-2, -1)))


def precision(counts: np.ndarray) -> np.ndarray:
    """The share of alarms that are attacks."""
    return recall(counts.swapaxes(-2, -1))


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """The mean F1 of the classes that occur or are predicted."""
    return mean_share(2 * _hits(counts), counts.sum(-1) + counts.sum(-2))


def mcc(counts: np.ndarray) -> np.ndarray:
    """Matthews' correlation, in Gorodkin's form for any number of classes."""
    actual, called = counts.sum(-1).astype(float), counts.sum(-2).astype(float)
    total = actual.sum(-1)
    spread = (total**2 - (actual**2).sum(-1)) * (total**2 - (called**2).sum(-1))
    return _share(
        _hits(counts).sum(-1) * total - (actual * called).sum(-1), np.sqrt(spread.clip(0))
    )


def missed(counts: np.ndarray) -> np.ndarray:
    """The share of attacks that are called benign."""
    return _share(counts[..., 1:, 0].sum(-1), counts[..., 1:, :].sum((-2, -1)))


def false_alarms(counts: np.ndarray) -> np.ndarray:
    """The share of benign rows that are called attacks."""
    return _share(counts[..., 0, 1:].sum(-1), counts[..., 0, :].sum(-1))


def accuracy_f1_specificity(counts: np.ndarray) -> np.ndarray:
    """The mix of Liu and Shi's (2022) genetic algorithm, a reconstruction."""
    specificity = _share(counts[..., 0, 0], counts[..., 0, :].sum(-1))
    return 0.4 * accuracy(counts) + 0.5 * f1(counts) + 0.1 * specificity


def _averaged(counts: np.ndarray, of_actual: float, weighted: bool) -> np.ndarray:
    """A mean over the classes of recall (`of_actual` is 1), precision (0) or F1 (a half)."""
    actual, called = counts.sum(-1), counts.sum(-2)
    scores = _share(_hits(counts), of_actual * actual + (1 - of_actual) * called)
    weights = actual if weighted else actual + called > 0
    return _share((scores * weights).sum(-1), weights.sum(-1))


METRICS: dict[str, Metric] = {
    "balanced_accuracy": balanced_accuracy,
    "accuracy": accuracy,
    "f1": f1,
    "recall": recall,
    "precision": precision,
    "macro_f1": macro_f1,
    "mcc": mcc,
    "accuracy-f1-specificity": accuracy_f1_specificity,
}
# With those of scikit-learn's scoring names that are common, and that a confusion matrix answers.
_BY_NAME: dict[str, Metric] = {
    **{name.replace("-", "_"): function for name, function in METRICS.items()},
    **{
        f"{name}_{mean}": partial(_averaged, of_actual=of_actual, weighted=mean == "weighted")
        for name, of_actual in {"recall": 1, "precision": 0, "f1": 0.5}.items()
        for mean in ("macro", "weighted")
    },
    **dict.fromkeys(["recall_micro", "precision_micro", "f1_micro"], accuracy),
    "matthews_corrcoef": mcc,
}


def resolve_scorer(metric: Any, labels: Sequence[Any] = ()) -> Scorer | None:
    """The scikit-learn scorer that a metric is or names; None for one of a confusion matrix."""
    if callable(metric):
        if "estimator" in inspect.signature(metric).parameters:  # as in scikit-learn's own scorers
            return metric
        if _takes(metric, 1):
            return None
        if _takes(metric, 3) and not _takes(metric, 2):
            return metric
        raise InputError(
            "A metric is a function of a confusion matrix, or a scorer of (estimator, X, y). "
            "Wrap a function of (y_true, y_pred) in sklearn.metrics.make_scorer."
        )
    name = _spelling(metric)
    # scikit-learn's positive class is the label 1, even where that is the first of two.
    first_is_positive = name in ("recall", "precision") and len(labels) == 2 and labels[0] == 1
    if name in _BY_NAME and not first_is_positive:
        return None

    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise unknown("metric", metric, [*METRICS, *get_scorer_names()])
    if name == "roc_auc" and len(labels) > 2:
        raise InputError(f"roc_auc scores two classes, not {len(labels)}. Use roc_auc_ovr.")
    return get_scorer(name)


def resolve_metric(metric: str | Callable[[np.ndarray], float]) -> Metric:
    """A metric by name, or the user's function of one matrix applied to each of a stack."""
    if resolve_scorer(metric):
        raise InputError(f"The metric {metric} cannot be computed from a confusion matrix.")
    return partial(_of_each, metric) if callable(metric) else _BY_NAME[_spelling(metric)]


def threshold_metric(metric: Any) -> Metric | None:
    """The metric as one to set an alarm threshold for, unless it cannot be.

    A scorer reads more than counts. Recall alone would flag every row, and precision hardly any.
    """
    if resolve_scorer(metric) or resolve_metric(metric) in (recall, precision):
        return None
    return resolve_metric(metric)


def _spelling(name: Any) -> str:
    return str(name).lower().replace("-", "_")


def _takes(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True


def _of_each(function: Callable[[np.ndarray], float], counts: np.ndarray) -> np.ndarray:
    scores = [float(function(matrix)) for matrix in counts.reshape(-1, *counts.shape[-2:])]
    return np.reshape(scores, counts.shape[:-2])


def _hits(counts: np.ndarray) -> np.ndarray:
    return counts.diagonal(axis1=-2, axis2=-1)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.inf)


def mean_share(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """The mean of `parts / wholes` along the last axis, over the wholes that are not 0."""
    return _share(_share(parts, wholes).sum(-1), (wholes > 0).sum(-1))
