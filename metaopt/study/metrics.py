"""A detector's test metrics, from its predictions.

`accuracy`, `balanced_accuracy`, `macro_f1` and `mcc` always judge the exact class. The detection
metrics (`precision`, `recall`, `specificity`, `f1`, `fpr`, `fnr`, `auc`) need a positive side:

- With a benign class, or only two classes, every class but the first is positive. An attack taken
  for another attack is still an alarm.
- Otherwise each is the mean over the classes in the test rows, one class against the rest.

A metric that the test rows cannot give, such as `fpr` without benign rows, is None.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.metrics import confusion_matrix_at_thresholds

from metaopt.problems import metrics

CURVE_STEPS = 60
_LEVEL, _DRAWS = 0.95, 2000


def measure(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    probabilities: ArrayLike | None,
    *,
    n_classes: int,
    has_benign: bool,
    attack_types: ArrayLike | None = None,
    seen_types: Collection[str] | None = None,
    copy_ids: ArrayLike | None = None,
) -> dict[str, Any]:
    """Every test metric, as a small dict that JSON can hold.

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
    copy_ids : int array, optional
        A number that each row shares with its copies. By default no row has any.

    Returns
    -------
    dict
        The scalars; `confusion` (rows are true classes); `roc` ({"fpr", "tpr"}) and `pr`
        ({"recall", "precision"}), thinned for drawing; `recall_by_type`; `intervals`; and
        `test_distinct`, the metrics with each distinct row counted once.
    """
    truth, predicted = np.asarray(y_true, dtype=np.intp), np.asarray(y_pred, dtype=np.intp)
    confusion = metrics.confusion_matrix(truth, predicted, n_classes)
    ids = np.arange(len(truth)) if copy_ids is None else np.asarray(copy_ids)
    _, firsts, copies = np.unique(ids, return_index=True, return_counts=True)
    distinct = metrics.confusion_matrix(truth[firsts], predicted[firsts], n_classes)
    # Kish's effective number of rows: copies are right or wrong together.
    effective = confusion.sum(axis=1) ** 2 / np.bincount(
        truth[firsts], copies**2.0, n_classes
    ).clip(1)
    ranking = _ranking(truth, probabilities, has_benign)
    attacks, caught = attacks_caught(truth, predicted, has_positive_side(n_classes, has_benign))
    return {
        **from_confusion(confusion, has_benign=has_benign),
        **ranking,
        **_by_type(attack_types, attacks, caught, seen_types),
        "confusion": confusion.tolist(),
        "intervals": confusion_intervals(confusion, effective, has_benign)
        | _auc_interval(ranking["auc"], effective, has_benign),
        "test_distinct": from_confusion(distinct, has_benign=has_benign)
        | {"confusion": distinct.tolist()},
    }


def has_positive_side(n_classes: int, has_benign: bool) -> bool:
    """Whether every class but the first counts as an alarm."""
    return has_benign or n_classes == 2


def attacks_caught(
    truth: np.ndarray, predicted: np.ndarray, positive_side: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows that are attacks, and of those that count as caught. Unlabelled is -1."""
    return (truth > 0, predicted > 0) if positive_side else (truth >= 0, predicted == truth)


def from_confusion(confusion: ArrayLike, *, has_benign: bool) -> dict[str, float | None]:
    """The metrics that a confusion matrix (rows are true classes) decides: all but `auc`."""
    values = _of_stack(np.asarray(confusion, dtype=np.float64), has_benign)
    return {name: None if np.isnan(value) else float(value) for name, value in values.items()}


def _of_stack(counts: np.ndarray, has_benign: bool) -> dict[str, np.ndarray]:
    """Each metric of each of a stack of confusion matrices, or NaN where it is undefined."""
    if has_positive_side(counts.shape[-1], has_benign):
        tp = counts[..., 1:, 1:].sum((-2, -1))[..., None]
        fn, fp = counts[..., 1:, :1].sum(-2), counts[..., :1, 1:].sum(-1)
        judged = np.ones(tp.shape, bool)
    else:
        tp = counts.diagonal(axis1=-2, axis2=-1)
        fn, fp, judged = counts.sum(-1) - tp, counts.sum(-2) - tp, counts.sum(-1) > 0
    tn = counts.sum((-2, -1))[..., None] - tp - fn - fp

    def rate(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
        wholes = wholes * judged
        return np.where(wholes.any(-1), metrics.mean_share(parts, wholes), np.nan)

    # As in scikit-learn, a detector that raises no alarm has a precision of 0.
    return {
        "accuracy": metrics.accuracy(counts),
        "balanced_accuracy": metrics.balanced_accuracy(counts),
        "precision": rate(tp, np.where(tp + fp > 0, tp + fp, 1)),
        "recall": rate(tp, tp + fn),
        "specificity": rate(tn, tn + fp),
        "f1": rate(2 * tp, np.where(tp + fp + fn > 0, 2 * tp + fp + fn, 1)),
        "macro_f1": metrics.macro_f1(counts),
        "fpr": rate(fp, tn + fp),
        "fnr": rate(fn, tp + fn),
        "mcc": metrics.mcc(counts),
        "false_alarms_per_hit": rate(fp, tp) if has_benign else np.full(counts.shape[:-2], np.nan),
    }


def confusion_intervals(
    confusion: np.ndarray, effective: np.ndarray, has_benign: bool
) -> dict[str, list[float]]:
    """95% intervals, from draws of each class's predicted shares under a Jeffreys prior.

    With two classes, a recall gets the Jeffreys interval. With more, the priors add up to half a
    mistake for each class, which would keep a good detector's interval too low. So it also spans
    the draws under a prior that weighs as much in all as two classes' do. An interval always holds
    its estimate.
    """
    rows, classes = confusion.sum(axis=1, keepdims=True), len(confusion)
    prior = np.where(np.eye(classes, dtype=bool), 0.5, 0.5 / (classes - 1))
    counts = confusion * effective[:, None] / rows.clip(1)
    shapes = np.array([counts + prior * weight for weight in np.unique([1, 2 / classes])])
    count = min(_DRAWS, max(200, 1_000_000 // confusion.size))
    draws = np.random.default_rng(0).gamma(shapes, size=(count, *shapes.shape))
    drawn = _of_stack(rows * draws / draws.sum(-1, keepdims=True).clip(1e-300), has_benign)
    values = from_confusion(confusion, has_benign=has_benign)
    lows, highs = np.quantile(list(drawn.values()), [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2], axis=1)
    return {
        name: [min(*low, value), max(*high, value)]
        for (name, value), low, high in zip(
            values.items(), lows.tolist(), highs.tolist(), strict=True
        )
        if value is not None
    }


def _auc_interval(
    auc: float | None, effective: np.ndarray, has_benign: bool
) -> dict[str, list[float]]:
    """Wilson's interval on the rows of the smaller side, whose variance bounds that of an AUC."""
    if auc is None:
        return {}
    sides = np.array([effective[0], effective[1:].sum()]) if has_benign else effective
    z = ndtri((1 + _LEVEL) / 2) ** 2 / sides[sides > 0].min()
    margin = np.sqrt(z * auc * (1 - auc) + z**2 / 4)
    low, high = np.clip((auc + z / 2 + np.array([-margin, margin])) / (1 + z), 0, 1).tolist()
    return {"auc": [min(low, auc), max(high, auc)]}


def _ranking(
    truth: np.ndarray, probabilities: ArrayLike | None, has_benign: bool
) -> dict[str, Any]:
    curves = []
    if probabilities is not None:
        scores = np.asarray(probabilities, dtype=np.float64)
        if has_positive_side(scores.shape[1], has_benign):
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
