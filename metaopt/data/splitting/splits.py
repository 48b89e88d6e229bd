"""Splits a data set into the rows to learn from and the sealed rows to test on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError, unknown
from metaopt.data.dataset import Dataset
from metaopt.data.names import count_of, resolve
from metaopt.data.splitting.folds import (
    Fold,
    InnerFolds,
    checked_count,
    checked_share,
    earliest_first,
    inner_folds,
    partition,
    periods,
    require_usable,
    time_ranks,
    without_seen,
)
from metaopt.data.splitting.repeats import Repeats, seen_in
from metaopt.data.splitting.sampling import sample_rows
from metaopt.data.splitting.stratification import codes_of, generator, strata_of
from metaopt.data.targets import require_classes

_DEALS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """Training rows and test rows.

    Attributes
    ----------
    notes : tuple of str
        How the split was made, with a count of every row that is on neither side.
    duplicates : str
        The rule for repeats to use in inner folds: "keep" where copies were split, else "once".
    groups : int array or None
        In a split by group, each training row's group, for inner folds to keep apart too.
    times : int array or None
        In a split by time, each training row's place in time, for inner folds to follow too.
    """

    train: Dataset
    test: Dataset
    notes: tuple[str, ...] = ()
    duplicates: str = "once"
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def inner_folds(self, cv: float, seed: int) -> InnerFolds:
        """Folds of the training rows that follow this split's rules."""
        rules: dict[str, Any] = {"groups": self.groups, "times": self.times}
        train = self.train
        return inner_folds(
            train.X, train.labels, cv, seed=seed, duplicates=self.duplicates, **rules
        )

    def with_fewer_rows(self, n: int, seed: int, of_each_class: int = 0) -> "Split":
        """The same split with a stratified sample of `n` training rows, or of all.

        A rare class is favoured, so that it keeps up to `of_each_class` rows.
        """
        if n >= len(self.train):
            return self
        strata, y = strata_of(self.train), self.train.y
        if of_each_class:
            quotas = np.bincount(y[sample_rows(y, n, seed, rare=of_each_class)])
            members = [np.flatnonzero(y == code) for code in np.flatnonzero(quotas)]
            parts = (at[sample_rows(strata[at], quotas[y[at[0]]], seed)] for at in members)
            rows = np.sort(np.concatenate(list(parts)))
        else:
            rows = sample_rows(strata, n, seed)
        groups, times = (None if each is None else each[rows] for each in (self.groups, self.times))
        return replace(self, train=self.train.take(rows), groups=groups, times=times)

    @property
    def has_copies(self) -> bool:
        """Whether any row has a copy that shares its side."""
        sides = self.train_repeats, self.test_repeats
        return self.duplicates == "once" and any(len(s.distinct) < len(s.ids) for s in sides)

    @cached_property
    def train_repeats(self) -> Repeats:
        return Repeats(self.train.X, self.train.y, self.duplicates)

    @cached_property
    def test_repeats(self) -> Repeats:
        return Repeats(self.test.X, self.test.y, self.duplicates)


def holdout(
    data: Dataset,
    *,
    test_size: float = 0.2,
    seed: int | None = 0,
    by: str = "stratified",
    duplicates: str = "once",
) -> Split:
    """Holds out `test_size` of the distinct rows, each with all its copies.

    Parameters
    ----------
    by : str
        "stratified" draws from each attack type; "time" holds out the latest rows;
        "group:COLUMN" holds out whole values of a column, such as hosts.
    duplicates : str
        "once" deals a row and its copies to one side, and so never tests on features seen in
        training, unless most distinct rows occur with more than one label.
        "keep" splits all rows as they are.
    """
    return next(_splits(data, checked_share(test_size, "the test size"), seed, by, duplicates))


def outer_folds(
    data: Dataset, n: int, *, seed: int | None = 0, by: str = "stratified", duplicates: str = "once"
) -> Iterator[Split]:
    """`n` splits for cross-validation, with the options of `holdout`.

    By time, the rows are cut into `n + 1` periods, and each but the first is tested after
    training on all before it.
    """
    return _splits(data, checked_count(n), seed, by, duplicates)


def given(train: Dataset, test: Dataset, *, duplicates: str = "once") -> Split:
    """A test set used as it is. The rule for repeats applies to the inner folds alone."""
    require_classes(train.y, train.classes, "The training data")
    if not len(test.y):
        raise InputError("The test data has no labelled rows. Give a test file with labels.")
    if absent := [name for name in train.X.columns if name not in test.X.columns]:
        raise InputError(f"The test data lacks the column {absent[0]!r}, which training has.")
    if test.classes != train.classes:
        raise InputError(
            "The training and test data have different lists of classes. "
            "Load them together with metaopt.data.load_pair."
        )
    repeats = Repeats(train.X, train.y, duplicates)
    notes = (
        f"Tested on the {len(test):,} given rows, as they are.",
        *repeats.notes("training rows"),
        *_overlap_notes(seen_in(train.X, test.X)),
        *_class_notes(train.y, test.y, train.classes),
    )
    return Split(train, test, notes, repeats.rule)


def _splits(
    data: Dataset, parts: float, seed: int | None, by: str, duplicates: str
) -> Iterator[Split]:
    """Checks and plans every split at once, but copies a split's rows only when it is reached."""
    kind, _, column = by.partition(":")
    if by not in ("stratified", "time") and not (kind == "group" and column):
        raise unknown("split", by, ["stratified", "time", "group:COLUMN"])
    require_classes(data.y, data.classes, "The data")
    groups = codes_of(group_column(data, column)) if column else None
    times = _checked_times(data) if by == "time" else None
    if times is not None:
        repeats = Repeats(data.X, data.y, duplicates, earliest_first(times))
        pairs = periods(times, np.bincount(repeats.rows, minlength=len(data)), parts)
        how = "the latest, by time" if parts < 1 else "the period after the training rows"
    else:
        strata = strata_of(data)
        repeats = Repeats(data.X, data.y, duplicates, _rarity(strata))
        pairs = partition(repeats, data.y, strata, groups, parts, seed)
        if groups is not None and parts < 1:
            pairs = [_training_on_frequent_rows(pairs[0], repeats, data.y, groups, parts, seed)]
        how = f"whole groups of {column}" if column else "stratified by the finest label"

    plans = []
    for train, held in pairs:
        test = without_seen(repeats, train, held)
        require_usable((train, test), data.y, data.classes, repeats)
        notes = [
            *repeats.notes(),
            *_frequent_notes(repeats, train),
            f"Held out {count_of(len(test), len(train) + len(test))} for testing: {how}.",
            *_overlap_notes(repeats.seen(train, test)),
            *_class_notes(data.y[train], data.y[test], data.classes),
        ]
        if times is not None and (undated := int((times < 0).sum())):
            notes.append(f"{count_of(undated, len(data))} have no time and were left out.")
        if len(test) < len(held):
            notes.append(
                f"{count_of(len(held) - len(test), len(held), 'held-out rows')} have the features "
                "of a training row, and were left out."
            )
        plans.append((train, test, tuple(notes)))
    return (
        Split(
            data.take(train),
            data.take(test),
            notes,
            repeats.rule,
            *(None if each is None else each[train] for each in (groups, times)),
        )
        for train, test, notes in plans
    )


def _training_on_frequent_rows(
    first: Fold, repeats: Repeats, y: np.ndarray, groups: np.ndarray, share: float, seed: int | None
) -> Fold:
    """Deals the groups again until every frequent row trains, if no class is lost by that."""
    frequent, seeds = np.flatnonzero(repeats.frequent), generator(seed).integers(2**31, size=_DEALS)
    again = (partition(repeats, y, y, groups, share, each)[0] for each in seeds)
    for fold in chain([first], again):
        classes = (np.isin(y[old], y[new]).all() for old, new in zip(first, fold, strict=True))
        if repeats.seen(fold[0], frequent).all() and all(classes):
            return fold
    return first


def _rarity(strata: np.ndarray) -> np.ndarray:
    """Of copies that differ in attack type, the rarest decides their stratum."""
    return np.bincount(strata)[strata]


def group_column(data: Dataset, name: str) -> pd.Series:
    """The identifier or feature that a split by group names."""
    tables = {column: table for table in (data.X, data.identifiers) for column in table.columns}
    (column,) = resolve([name], list(tables), "column")
    return tables[column][column]


def _checked_times(data: Dataset) -> np.ndarray:
    if data.time is None or data.time.nunique() < 2:
        raise InputError(
            "A split by time needs a timestamp column with at least two different times, and the "
            "data has none. Use --split stratified or --split group:COLUMN."
        )
    return time_ranks(data.time)


def _frequent_notes(repeats: Repeats, train: np.ndarray) -> list[str]:
    copies = train[repeats.frequent[train]]
    distinct = len(np.unique(repeats.ids[copies]))
    rows = (
        "one frequent row, which trains"
        if distinct == 1
        else f"{distinct} frequent rows, which train"
    )
    return [f"{count_of(len(copies), len(repeats.ids))} are copies of {rows}."] if distinct else []


def _overlap_notes(seen: np.ndarray) -> list[str]:
    counted = count_of(int(seen.sum()), len(seen), "test rows")
    return [f"{counted} have the same features as a training row."] if seen.any() else []


def _class_notes(train: np.ndarray, test: np.ndarray, classes: tuple[str, ...]) -> list[str]:
    trained, tested = (np.bincount(y, minlength=len(classes)) > 0 for y in (train, test))
    gaps = {"training": tested & ~trained, "test": trained & ~tested}
    return [
        f"The {side} rows have no {', '.join(repr(classes[c]) for c in np.flatnonzero(absent))}."
        for side, absent in gaps.items()
        if absent.any()
    ]
