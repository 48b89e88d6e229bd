"""Folds as pairs of row positions: those that metaopt makes, and those that it is given."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.frames import typed_frame
from metaopt.data.names import count_of
from metaopt.data.splitting.repeats import Repeats
from metaopt.data.splitting.stratification import codes_of, deal, draw, generator, pack
from metaopt.data.targets import label_codes, require_classes

Fold = tuple[np.ndarray, np.ndarray]

log = logging.getLogger("metaopt")


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """The folds on which training rows are cross-validated.

    Attributes
    ----------
    pairs : list of (train, validation) row positions
        Copies of a row share a side, and frequent rows are in no validation set.
    frequent : bool array
        For each row, whether it is a copy of a frequent row.
    scored : list of (train, validation) row positions
        `pairs`, with the frequent rows' copies of any time or group dealt to both sides. The final
        fit will have seen them, and most traffic can be such copies, so a model that gets them
        wrong must score badly for it.
    """

    pairs: list[Fold]
    frequent: np.ndarray
    scored: list[Fold]

    @classmethod
    def given(cls, pairs: list[Fold], rows: int) -> "InnerFolds":
        """Folds that are used as they are."""
        return cls(pairs, np.zeros(rows, bool), pairs)


def folds(
    X: Any,
    y: Any,
    n: int = 3,
    *,
    seed: int | None = 0,
    duplicates: str = "once",
    groups: Any = None,
    times: Any = None,
) -> list[Fold]:
    """`n` stratified (train, validation) pairs of sorted row positions, under the rule for repeats.

    With `groups`, a value for each row, no group is on both sides of a pair. With `times`, each
    pair validates on a period after its training rows.
    """
    rules: dict[str, Any] = {"duplicates": duplicates, "groups": groups, "times": times}
    return inner_folds(X, y, checked_count(n), seed=seed, **rules).pairs


def resolve_folds(X: Any, y: Any, cv: Any, **rules: Any) -> list[Fold]:
    """The folds that `cv` stands for. The `rules` are the keywords of `folds`.

    A count gives `folds`, and a fraction one such split with that share for validation. A
    scikit-learn splitter's folds, or (train, validation) pairs, are used as they are; validation
    rows that also occur in training are reported to the "metaopt" logger.
    """
    return inner_folds(X, y, cv, **rules).pairs


def inner_folds(
    X: Any,
    y: Any,
    cv: Any,
    *,
    seed: int | None = 0,
    duplicates: str = "once",
    groups: Any = None,
    times: Any = None,
) -> InnerFolds:
    """`resolve_folds`, together with the folds to score on."""
    if isinstance(cv, InnerFolds):
        return cv
    if not isinstance(cv, Real):
        return InnerFolds.given(_given_folds(X, y, cv, duplicates, groups), len(y))
    parts = checked_count(cv) if isinstance(cv, Integral) else checked_share(cv, "cv")
    frame, labels, classes = _table(X, y)
    require_classes(labels, classes, "The data")
    for name, values in (("groups", groups), ("times", times)):
        if values is not None and np.shape(values) != labels.shape:
            raise InputError(f"{name} must hold one value for each of the {len(labels):,} rows.")
    if times is None:
        repeats = Repeats(frame, labels, duplicates)
        groups = None if groups is None else codes_of(groups)
        pairs = partition(repeats, labels, labels, groups, parts, seed)
    else:
        ranks = time_ranks(times)
        repeats = Repeats(frame, labels, duplicates, earliest_first(ranks))
        pairs = _folds_in_time(repeats, labels, ranks, parts)
    made = [(train, _new_rows(repeats, train, valid)) for train, valid in pairs]
    for pair in made:
        require_usable(pair, labels, classes, repeats)
    return InnerFolds(made, repeats.frequent, [_scored(repeats, *pair) for pair in made])


def _given_folds(X: Any, y: Any, cv: Any, duplicates: str, groups: Any) -> list[Fold]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            "cv must be a number of folds, a validation fraction, a splitter, or a list of "
            f"(train, validation) row positions, not {cv!r}."
        )
    frame, labels, _ = _table(X, y)
    try:
        pairs = list(cv.split(X, y, groups) if hasattr(cv, "split") else cv)
    except ValueError as error:
        raise InputError(f"The splitter given as cv cannot split these rows: {error}") from error
    if not pairs:
        raise InputError("cv holds no folds. Give at least one (train, validation) pair.")
    given = [_checked_pair(pair, len(frame)) for pair in pairs]
    repeats = Repeats(frame, labels, "keep")
    if seen := sum(int(repeats.seen(*pair).sum()) for pair in given):
        log.log(
            logging.INFO if duplicates == "keep" else logging.WARNING,
            "In the given folds, %s have the same features as a training row.",
            count_of(seen, sum(len(valid) for _, valid in given), "validation rows"),
        )
    return given


def _new_rows(repeats: Repeats, train: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return without_seen(repeats, train, valid[~repeats.frequent[valid]])


def _scored(repeats: Repeats, train: np.ndarray, valid: np.ndarray) -> Fold:
    copies = np.flatnonzero(repeats.frequent)
    if not len(copies):
        return train, valid
    sides = np.zeros((2, len(repeats.frequent)), bool)
    sides[0, train] = sides[0, copies] = sides[1, valid] = True
    share = len(valid) / (len(valid) + np.count_nonzero(sides[0]) - len(copies))
    copies = copies[repeats.copy_ids[copies].argsort(kind="stable")]
    ids = repeats.copy_ids[copies]
    first, end = ids.searchsorted(ids), ids.searchsorted(ids, "right")
    moved = copies[np.arange(len(copies)) - first + 1 < share * (end - first)]
    sides[0, moved], sides[1, moved] = False, True
    return np.flatnonzero(sides[0]), np.flatnonzero(sides[1])


def partition(
    repeats: Repeats,
    y: np.ndarray,
    strata: np.ndarray,
    groups: np.ndarray | None,
    parts: float,
    seed: int | None,
) -> list[Fold]:
    """All rows in `parts` folds, or in one split if `parts` is a share to hold out."""
    n, rng = int(parts), generator(seed)
    if groups is None:
        units, rows = repeats.units, repeats.rows[~repeats.frequent[repeats.rows]]
    else:
        # One copy of a row for each group that has it, so that a flood does not fill a side.
        cells = pd.DataFrame({"group": groups, "unit": repeats.units, "class": y})
        units, rows = groups, np.flatnonzero(~cells.duplicated())
    if max(parts, 1) > len(rows):
        raise InputError(
            f"{max(n, 2)} folds need at least {max(n, 2)} rows, but only {len(rows)} can be held "
            f"out. Use fewer folds or more data{_keep_advice(repeats, y)}."
        )
    side_of_unit = np.full(units.max() + 1, -1)
    if groups is not None:
        shares = np.full(n, 1 / n) if n else np.array([1 - parts, parts])
        side_of_unit[units[rows]] = pack(units[rows], y[rows], shares, rng)
    elif n:
        side_of_unit[units[rows]] = deal(units[rows], strata[rows], n, rng)
    else:
        side_of_unit[units[rows]] = draw(units[rows], strata[rows], y[rows], parts, rng)
    held = (side_of_unit[units] == side for side in (range(n) if n else [1]))
    return [(np.flatnonzero(~each), np.flatnonzero(each)) for each in held]


def time_ranks(times: Any) -> np.ndarray:
    """Each row's place among the distinct times, or -1 if it has none."""
    return pd.factorize(pd.Series(times), sort=True)[0]


def earliest_first(ranks: np.ndarray) -> np.ndarray:
    """The preference that lets the earliest copy of a row stand for all."""
    return np.where(ranks < 0, len(ranks), ranks)


def periods(ranks: np.ndarray, weights: np.ndarray, parts: float) -> list[Fold]:
    """Earlier rows to train on and the next period to hold out. Equal times share a side.

    `parts` is the share of the rows' `weights` in one last period, or the number of equal
    periods after the first.
    """
    dated = ranks >= 0
    shares = [1 - parts] if parts < 1 else np.arange(1, parts + 1) / (parts + 1)
    earlier = np.cumsum(np.bincount(ranks[dated], weights[dated], minlength=2))
    cuts = [int(np.abs(earlier[:-1] / earlier[-1] - share).argmin()) + 1 for share in shares]
    return [
        (np.flatnonzero(dated & (ranks < start)), np.flatnonzero((ranks >= start) & (ranks < stop)))
        for start, stop in pairwise([*cuts, ranks.max() + 1])
    ]


def _folds_in_time(repeats: Repeats, y: np.ndarray, ranks: np.ndarray, parts: float) -> list[Fold]:
    """Every class weighs the same in the periods, so that late attacks still reach training.

    A period is passed over if the rows before it hold one class, or it has no new row.
    """
    if ranks.max() < 1:
        raise InputError(
            "Folds by time need training rows of at least two different times. "
            "Use finer timestamps, or another split."
        )
    weights = np.zeros(len(y))
    weights[repeats.rows] = 1 / np.bincount(y[repeats.rows])[y[repeats.rows]]
    pairs = periods(ranks, weights, parts)
    usable = [
        (train, valid)
        for train, valid in pairs
        if np.ptp(y[train]) and len(_new_rows(repeats, train, valid))
    ]
    return usable or pairs[-1:]


def without_seen(repeats: Repeats, train: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The held-out rows, less the copies of training rows.

    Only a split by time or group has any: there, equal rows cannot be moved to one side.
    """
    return held[~repeats.seen(train, held)] if repeats.share_a_side else held


def require_usable(fold: Fold, y: np.ndarray, classes: Sequence[Any], repeats: Repeats) -> None:
    """Refuses a split with nothing to learn from, or nothing to score."""
    train, held = fold
    if np.count_nonzero(np.bincount(y[train])) < 2:
        counts = np.bincount(y[repeats.rows])
        lost = next(c for c in np.flatnonzero(counts).tolist() if c not in y[train[:1]])
        # A table that is not traffic may have a small class that happens to be called normal.
        apart = " If this is not traffic, --task attack keeps its classes apart."
        raise InputError(
            f"The split leaves no training row of class {str(classes[lost])!r}, which has "
            f"{counts[lost]:,} {'distinct ' if repeats.share_a_side else ''}"
            f"row{'s' if counts[lost] > 1 else ''} among those to split. "
            f"Add rows of that class or split another way{_keep_advice(repeats, y)}."
            f"{apart if (lost, *classes) == (0, 'benign', 'attack') else ''}"
        )
    if not len(held):
        raise InputError(
            f"The split leaves no row to score, out of {len(repeats.rows):,} distinct ones. "
            f"Use more data or split another way{_keep_advice(repeats, y)}."
        )


def _keep_advice(repeats: Repeats, y: np.ndarray) -> str:
    return (
        "; --duplicates keep splits the copies of a row too" if len(repeats.rows) < len(y) else ""
    )


def checked_count(n: Any) -> int:
    if not isinstance(n, Integral) or int(n) < 2:
        raise InputError(f"The number of folds must be a whole number, 2 or more, not {n!r}.")
    return int(n)


def checked_share(share: Any, name: str) -> float:
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(
            f"As a share of the rows, {name} must lie between 0 and 1, such as 0.2, not {share!r}."
        )
    return float(share)


def _table(X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray, list[Any]]:
    frame = typed_frame(X)
    return frame, *label_codes(y, len(frame))


def _checked_pair(pair: Any, rows: int) -> Fold:
    sides = [np.asarray(side) for side in pair] if isinstance(pair, Iterable) else []
    sides = [
        np.flatnonzero(side) if side.dtype == bool and side.shape == (rows,) else side
        for side in sides
    ]
    if len(sides) != 2 or not all(
        side.ndim == 1
        and len(side)
        and side.dtype.kind in "iu"
        and 0 <= side.min() <= side.max() < rows
        for side in sides
    ):
        raise InputError(
            "Each fold of cv must be a (train, validation) pair of non-empty lists of row "
            f"positions, from 0 to {rows - 1}."
        )
    return sides[0].astype(np.intp), sides[1].astype(np.intp)
