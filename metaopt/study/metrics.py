"""A detector's test figures, from its predictions.

`accuracy`, `balanced_accuracy`, `macro_f1` and `mcc` always judge the exact class. The detection
figures (`precision`, `recall`, `specificity`, `f1`, `fpr`, `fnr`, `auc`) need a positive side:

- With a benign class, or only two classes, every class but the first is positive. An attack taken
  for another attack is still an alarm.
- Otherwise each is the mean over the classes in the test rows, one class against the rest.

A figure that the test rows cannot give, such as `fpr` without benign rows, is None.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import confusion_matrix_at_thresholds

CURVE_STEPS = 60


def measure(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    probabilities: ArrayLike | None,
    *,
    n_classes: int,
    has_benign: bool,
    attack_types: ArrayLike | None = None,
    seen_types: Collection[str] | None = None,
) -> dict[str, Any]:
    """Every test figure, as a small dict that JSON can hold.

    Parameters
    ----------
    y_true, y_pred : int arrays
        Class codes below `n_classes`.
    probabilities : array (rows, n_classes), or None
        Without them, `auc`, `roc` and `pr` are None.
    attack_types : array, optional
        The finest label of each row, for `recall_by_type`.
    seen_types : collection, optional
        The labels in the training rows, for `recall_seen` and `recall_unseen`.

    Returns
    -------
    dict
        The scalars; `confusion` (rows are true classes); `roc` ({"fpr", "tpr"}) and `pr`
        ({"recall", "precision"}), thinned for drawing; `recall_by_type`.
    """
    truth, predicted = np.asarray(y_true, dtype=np.intp), np.asarray(y_pred, dtype=np.intp)
    confusion = np.bincount(truth * n_classes + predicted, minlength=n_classes**2)
    confusion = confusion.reshape(n_classes, n_classes)
    if has_benign or n_classes == 2:
        attacks, caught = truth > 0, predicted > 0
    else:
        attacks, caught = np.ones(len(truth), dtype=bool), predicted == truth
    return {
        **from_confusion(confusion, has_benign=has_benign),
        **_ranking(truth, probabilities, has_benign),
        **_by_type(attack_types, attacks, caught, seen_types),
        "confusion": confusion.tolist(),
    }


def from_confusion(confusion: ArrayLike, *, has_benign: bool) -> dict[str, float | None]:
    """The figures that a confusion matrix (rows are true classes) decides: all but `auc`."""
    counts = np.asarray(confusion, dtype=np.float64)
    total, hits = counts.sum(), counts.diagonal()
    actual, called = counts.sum(axis=1), counts.sum(axis=0)
    spread = np.sqrt((total**2 - actual @ actual) * (total**2 - called @ called))
    if has_benign or len(counts) == 2:
        tp = np.array([counts[1:, 1:].sum()])
        fn, fp = counts[1:, :1].sum(axis=0), counts[:1, 1:].sum(axis=1)
    else:
        tp, fn, fp = (part[actual > 0] for part in (hits, actual - hits, called - hits))
    tn = total - tp - fn - fp
    return {
        "accuracy": float(hits.sum() / total),
        "balanced_accuracy": _mean_share(hits, actual),
        # As in scikit-learn, a detector that raises no alarm has a precision of 0.
        "precision": _mean_share(tp, np.maximum(tp + fp, 1)),
        "recall": _mean_share(tp, tp + fn),
        "specificity": _mean_share(tn, tn + fp),
        "f1": _mean_share(2 * tp, np.maximum(2 * tp + fp + fn, 1)),
        "macro_f1": _mean_share(2 * hits, actual + called),
        "fpr": _mean_share(fp, tn + fp),
        "fnr": _mean_share(fn, tp + fn),
        "mcc": float((hits.sum() * total - actual @ called) / spread) if spread else 0.0,
    }


def _mean_share(parts: np.ndarray, wholes: np.ndarray) -> float | None:
    present = wholes > 0
    return float(np.mean(parts[present] / wholes[present])) if present.any() else None


def _ranking(
    truth: np.ndarray, probabilities: ArrayLike | None, has_benign: bool
) -> dict[str, Any]:
    curves = []
    if probabilities is not None:
        scores = np.asarray(probabilities, dtype=np.float64)
        if has_benign or scores.shape[1] == 2:
            sides = [(truth > 0, scores[:, 1:].sum(axis=1))]
        else:
            sides = [(truth == code, scores[:, code]) for code in np.unique(truth)]
        curves = [_rates(side, score) for side, score in sides if 0 < side.sum() < len(side)]
    if not curves:
        return {"auc": None, "roc": None, "pr": None}
    auc = float(np.mean([np.trapezoid(tpr, fpr) for fpr, tpr, _ in curves]))
    if len(curves) == 1:
        fpr, tpr, precision = curves[0]
        recall = tpr
    else:
        fpr = recall = np.linspace(0, 1, 1001)
        tpr = np.mean([np.interp(fpr, f, t) for f, t, _ in curves], axis=0)
        precision = np.mean([p[np.searchsorted(t, recall)] for _, t, p in curves], axis=0)
    return {
        "auc": auc,
        "roc": _thinned(fpr=fpr, tpr=tpr),
        "pr": _thinned(recall=recall, precision=precision),
    }


def _rates(positive: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """False-positive rate, recall and precision as the threshold falls, from no alarm at all."""
    _, fp, _, tp, _ = confusion_matrix_at_thresholds(positive, score)
    precision = tp / (tp + fp)
    return np.r_[0, fp / fp[-1]], np.r_[0, tp / tp[-1]], np.r_[precision[0], precision]


def _thinned(**axes: np.ndarray) -> dict[str, list[float]]:
    """Points evenly spaced along the curve, with both ends of every long jump."""
    length = np.r_[0, np.cumsum(sum(np.abs(np.diff(values)) for values in axes.values()))]
    after = np.searchsorted(length, np.linspace(0, length[-1], CURVE_STEPS))
    step = length[-1] / CURVE_STEPS
    before = after[(after > 0) & (length[after] - length[after - 1] > step)] - 1
    kept = np.union1d(after, before)
    return {name: values[kept].round(6).tolist() for name, values in axes.items()}


def _by_type(
    attack_types: ArrayLike | None,
    attacks: np.ndarray,
    caught: np.ndarray,
    seen_types: Collection[str] | None,
) -> dict[str, Any]:
    if attack_types is None:
        return {"recall_seen": None, "recall_unseen": None, "recall_by_type": {}}
    codes, names = pd.factorize(pd.Series(attack_types)[attacks], sort=True, use_na_sentinel=False)
    rows, found = np.bincount(codes), np.bincount(codes, weights=caught[attacks])
    known = set(map(str, names if seen_types is None else seen_types))
    seen = np.array([str(name) in known for name in names], dtype=bool)

    def pooled(types: np.ndarray) -> float | None:
        applies = seen_types is not None and types.any()
        return float(found[types].sum() / rows[types].sum()) if applies else None

    return {
        "recall_seen": pooled(seen),
        "recall_unseen": pooled(~seen),
        "recall_by_type": {
            str(name): {"rows": int(n), "recall": float(hits / n), "seen": bool(was_seen)}
            for name, n, hits, was_seen in zip(names, rows, found, seen, strict=True)
        },
    }
