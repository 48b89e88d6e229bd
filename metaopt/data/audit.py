"""What a data set holds, and what in it could make a score misleading."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from metaopt.data.cells import levels_by_frequency, missing_counts, usable
from metaopt.data.dataset import Dataset
from metaopt.data.frames import is_categorical, number_blocks
from metaopt.data.known import KNOWN, UNKNOWN
from metaopt.data.names import count_of, fits, listed
from metaopt.data.splitting.repeats import Repeats, column_hashes, seen_in

# The shares of the cells or rows from which a finding is serious.
_SERIOUS_MISSING = 0.1
_SERIOUS_REPEATS = 0.1
_SERIOUS_CONFLICTS = 0.01
_SERIOUS_OVERLAP = 0.01
_RARE_CLASS_ROWS = 5
_NAMES_SHOWN = 12
_SCREENED_ROWS = 256
# The balanced accuracy from which a single feature is reported as a possible leak.
_LEAK_SCORE = 0.95
_FEWEST_CLASS_ROWS = 4
_SAMPLED_CELLS = 4_000_000
# Each of the commonest attack types is set against as many benign rows, if it has enough.
_TYPES_CHECKED, _FEWEST_TYPE_ROWS, _TYPE_ROWS = 30, 10, 500
_TYPE_LEAK_SCORE = 0.99


@dataclass(frozen=True)
class Finding:
    """One fact about the data. `details` holds its numbers and every name, ready for JSON."""

    kind: str
    text: str
    serious: bool = False
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Audit:
    """The size of a data set and the findings on it. A check that finds nothing adds none."""

    rows: int
    features: list[str]
    classes: dict[str, int]
    findings: tuple[Finding, ...]

    @property
    def serious(self) -> tuple[Finding, ...]:
        """The findings that bear on how a score should be read."""
        return tuple(finding for finding in self.findings if finding.serious)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self) | {"findings": [asdict(finding) for finding in self.findings]}


def audit(train: Dataset, test: Dataset | None = None) -> Audit:
    """Checks `train`, and how `test` relates to it. It changes nothing and steers no search."""
    y = train.y if train.classes else np.zeros(len(train), int)
    repeats = Repeats(train.X, y)
    constant = _is_constant(train.X)
    findings = [
        *_classes(train, repeats),
        *_set_aside(train),
        *_missing(train, "missing", "cells"),
        *_constant_columns(train.X.columns[constant].tolist()),
        *_duplicate_columns(train.X.loc[:, ~constant]),
        *_duplicate_rows(repeats, len(train)),
        *_conflicts(repeats, y),
        *_shortcuts(train),
        *_possible_leaks(train, repeats),
    ]
    if test is not None:
        findings += [
            *_missing(test, "test-missing", "test cells"),
            *_overlap(train, test),
            *_unseen_attacks(train, test),
            *_unseen_categories(train.X, test.X),
        ]
    return Audit(len(train), train.X.columns.tolist(), train.class_counts(), tuple(findings))


def _counted(counts: dict[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return listed(f"{name} ({count:,})" for name, count in ranked)


def _classes(data: Dataset, repeats: Repeats) -> Iterator[Finding]:
    present = [name for name, count in data.class_counts().items() if count]
    if not present:
        yield Finding("no-labels", "The data has no labels, so nothing can be learnt.", True)
    elif len(present) == 1:
        text = f"The data has only one class, {present[0]!r}, so nothing can be learnt."
        yield Finding("one-class", text, True)
    else:
        counts = np.bincount(data.y[repeats.rows]).tolist()
        rare = {data.classes[c]: n for c, n in enumerate(counts) if 0 < n < _RARE_CLASS_ROWS}
        if rare:
            text = f"Classes with too few distinct rows for a reliable score: {_counted(rare)}."
            yield Finding("rare-classes", text, True, {"classes": rare})


def _set_aside(data: Dataset) -> Iterator[Finding]:
    if data.set_aside:
        text = f"Set aside: {listed(f'{name} ({why})' for name, why in data.set_aside.items())}."
        yield Finding("set-aside", text, details={"columns": dict(data.set_aside)})


def _shortcuts(data: Dataset) -> Iterator[Finding]:
    if data.shortcuts:
        text = (
            "Known shortcuts, which tell of the testbed rather than of the attack: "
            f"{listed(f'{name} ({what})' for name, what in data.shortcuts.items())}. "
            "--ban shortcuts leaves them out."
        )
        yield Finding("shortcuts", text, details={"columns": dict(data.shortcuts)})


def _missing(data: Dataset, kind: str, noun: str) -> Iterator[Finding]:
    X, optional = data.X, KNOWN.get(data.reading.get("known", ""), UNKNOWN).optional
    counts = {name: n for name, n in zip(X.columns, missing_counts(X).tolist(), strict=True) if n}
    if total := sum(counts.values()):
        text = (
            f"{count_of(total, X.size, noun)} are missing, infinite or too large: "
            f"{_counted(counts)}."
        )
        unexpected = sum(n for name, n in counts.items() if not fits(name, optional))
        serious = unexpected >= _SERIOUS_MISSING * X.size
        yield Finding(kind, text, serious, {"cells": total, "columns": counts})


def _is_constant(X: pd.DataFrame) -> np.ndarray:
    """Which columns a model sees as one value. Missing numbers are filled with that value."""
    constant = np.ones(X.shape[1], bool)
    # A few rows clear most columns, so that only the rest are read in full.
    for part in (_screened(X), X):
        for positions, block in number_blocks(part, np.flatnonzero(constant & ~is_categorical(X))):
            values = usable(block)
            low, high = (f.reduce(values, axis=1, initial=np.nan) for f in (np.fmin, np.fmax))
            constant[positions] = ~(low < high)
    for position in np.flatnonzero(is_categorical(X)):
        constant[position] = X.iloc[:, position].nunique(dropna=False) < 2
    return constant


def _screened(X: pd.DataFrame) -> pd.DataFrame:
    return X.iloc[:: max(1, len(X) // _SCREENED_ROWS)]


def _constant_columns(names: list[str]) -> Iterator[Finding]:
    if names:
        text = f"Constant columns ({len(names):,}): {listed(names)}."
        yield Finding("constant-columns", text, details={"columns": names})


def _duplicate_columns(X: pd.DataFrame) -> Iterator[Finding]:
    suspects = X.loc[:, pd.Index(column_hashes(_screened(X))).duplicated(keep=False)]
    alike: dict[int, list[str]] = {}
    for name, key in zip(suspects.columns, column_hashes(suspects).tolist(), strict=True):
        alike.setdefault(key, []).append(name)
    if groups := [names for names in alike.values() if len(names) > 1]:
        shown = listed(" = ".join(names[:_NAMES_SHOWN]) for names in groups)
        yield Finding(
            "duplicate-columns", f"Duplicate columns: {shown}.", details={"groups": groups}
        )


def _duplicate_rows(repeats: Repeats, rows: int) -> Iterator[Finding]:
    if copies := rows - len(repeats.distinct):
        fate = (
            "Splits keep them, since most distinct rows occur with more than one label."
            if repeats.are_signal
            else "By default, copies share a side of every split."
        )
        text = f"{count_of(copies, rows)} are duplicates of another, in features and class. {fate}"
        details = {"rows": copies, "distinct": len(repeats.distinct)}
        yield Finding("duplicate-rows", text, copies >= _SERIOUS_REPEATS * rows, details)


def _conflicts(repeats: Repeats, y: np.ndarray) -> Iterator[Finding]:
    mixed = repeats.classes_per_id[repeats.ids] > 1
    if rows := int(mixed.sum()):
        cells = pd.DataFrame({"id": repeats.ids[mixed], "y": y[mixed]}).value_counts()
        errors = rows - int(cells.groupby(level="id").max().sum())
        text = (
            f"{count_of(rows, len(y))} have conflicting labels: the same features occur in another "
            f"class. Any detector must get at least {errors:,} of them wrong."
        )
        details = {"rows": rows, "least_errors": errors}
        yield Finding("conflicting-labels", text, rows >= _SERIOUS_CONFLICTS * len(y), details)


def _possible_leaks(data: Dataset, repeats: Repeats) -> Iterator[Finding]:
    if not data.classes:
        return
    scores = _single_feature_scores(data.X, data.y, repeats.rows)
    if data.has_benign and len(data.classes) > 2:
        scores = np.maximum(
            scores, _single_feature_scores(data.X, np.minimum(data.y, 1), repeats.rows)
        )
    if found := _reaching(data.X.columns, scores, _LEAK_SCORE):
        shown = listed(f"{name} ({score:.1%})" for name, score in found.items())
        text = (
            f"Columns that alone nearly give the label away, by balanced accuracy: {shown}. "
            "Leave out with --drop any that leaks the label or is an artefact of the recording."
        )
        yield Finding("giveaway", text, True, {"columns": found})
    if types := _type_leaks(data, repeats.rows, data.X.columns.difference(found, sort=False)):
        best = (f"{next(iter(columns))} for {name}" for name, columns in types.items())
        text = (
            "Columns that alone tell one attack type from benign traffic almost without "
            f"error: {listed(best)}. They may mark the tool or the host that "
            "made the attack."
        )
        yield Finding("attack-giveaway", text, details={"types": types})


def _reaching(columns: pd.Index, scores: np.ndarray, least: float) -> dict[str, float]:
    ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
    return {columns[i]: round(float(scores[i]), 4) for i in ranked}


def _type_leaks(data: Dataset, rows: np.ndarray, columns: pd.Index) -> dict[str, dict[str, float]]:
    """For each attack type that has any, the columns that tell it from the benign rows."""
    if not data.has_benign or data.attack_types is None:
        return {}
    rows = np.random.default_rng(0).permutation(rows)
    benign, attacks = rows[data.y[rows] == 0][:_TYPE_ROWS], rows[data.y[rows] > 0]
    types = data.attack_types.take(attacks)
    counts = types.value_counts()
    if np.count_nonzero(counts) < 2 or len(benign) < _FEWEST_TYPE_ROWS:
        return {}
    found = {}
    for name in counts.index[counts >= _FEWEST_TYPE_ROWS][:_TYPES_CHECKED]:
        both = np.r_[benign, attacks[(types == name).to_numpy()][:_TYPE_ROWS]]
        X, y = data.X.take(both)[columns], np.minimum(data.y[both], 1)
        scores = _single_feature_scores(X, y, np.arange(len(y)))
        if leaks := _reaching(columns, scores, _TYPE_LEAK_SCORE):
            found[str(name)] = leaks
    return found


def _single_feature_scores(X: pd.DataFrame, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each column's balanced accuracy as the only feature, over two halves of a sample of `rows`.

    The sample takes equally from the classes, and leaves out those too small to tell anything.
    """
    labels = y[rows]
    classes = np.flatnonzero(np.bincount(labels) >= _FEWEST_CLASS_ROWS)
    scores = np.zeros(X.shape[1])
    if len(classes) < 2:
        return scores
    size = np.clip(_SAMPLED_CELLS // max(1, X.shape[1]), 400, 20_000)
    each = max(_FEWEST_CLASS_ROWS, size // len(classes))
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(rows[labels == label])[:each] for label in classes]
    lookup = _LookupClassifier(np.repeat(np.arange(len(classes)), [len(part) for part in drawn]))
    frame = X.take(np.concatenate(drawn))
    for positions, block in number_blocks(frame):
        scores[positions] = [lookup.score(values) for values in block]
    for position in np.flatnonzero(is_categorical(frame)):
        scores[position] = lookup.score(frame.iloc[:, position].array.codes)
    return scores


class _LookupClassifier:
    """Predicts the class of each half of the rows from a table of the other half's values."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y
        self.classes = int(y.max()) + 1
        self.half = np.arange(len(y)) % 2
        self.weights = 1 / (self.classes * np.bincount(y)[y])

    def score(self, values: np.ndarray) -> float:
        """The better of two lookups: by exact value, for codes, and by quantile, for noisy values.

        Missing counts as a value, since that can leak the label too.
        """
        _, exact, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranges = ((np.cumsum(counts) - counts) // max(10, len(values) // 100))[exact]
        return max(self._score_cells(exact), self._score_cells(ranges))

    def _score_cells(self, cells: np.ndarray) -> float:
        width = int(cells.max()) + 1
        keys = (self.half * self.classes + self.y) * width + cells
        mass = np.bincount(keys, self.weights, 2 * self.classes * width)
        halves = mass.reshape(2, self.classes, width)
        places = np.arange(width)
        score = 0.0
        for learnt, asked in (halves, halves[::-1]):
            # A cell without rows answers as the nearest cell that has some.
            filled = np.flatnonzero(learnt.any(axis=0))
            nearest = np.searchsorted((filled[1:] + filled[:-1]) / 2, places)
            score += asked[learnt[:, filled].argmax(axis=0)[nearest], places].sum()
        return score


def _overlap(train: Dataset, test: Dataset) -> Iterator[Finding]:
    if rows := int(seen_in(train.X, test.X).sum()):
        text = (
            f"Train and test overlap: {count_of(rows, len(test), 'test rows')} have the same "
            "features as a training row."
        )
        yield Finding("overlap", text, rows >= _SERIOUS_OVERLAP * len(test), {"rows": rows})


def _unseen_attacks(train: Dataset, test: Dataset) -> Iterator[Finding]:
    if not (train.classes and test.classes):
        return
    typed = train.attack_types is not None and test.attack_types is not None
    trained, tested = (_attack_counts(data, typed) for data in (train, test))
    if unseen := {name: count for name, count in tested.items() if name not in trained}:
        rows = sum(unseen.values())
        text = (
            f"{'Attack types' if train.has_benign else 'Classes'} only in the test data, "
            f"{count_of(rows, len(test), 'test rows')}: {_counted(unseen)}."
        )
        yield Finding("unseen-attacks", text, True, {"rows": rows, "types": unseen})


def _attack_counts(data: Dataset, typed: bool) -> dict[str, int]:
    types = data.attack_types if typed else None
    labels = pd.Series(data.labels) if types is None else types
    counts = (labels[data.y > 0] if data.has_benign else labels).value_counts()
    return {str(name): int(count) for name, count in counts.items() if count}


def _unseen_categories(train: pd.DataFrame, test: pd.DataFrame) -> Iterator[Finding]:
    unseen = {}
    for name in train.columns[is_categorical(train)]:
        trained, tested = (levels_by_frequency(X[name].astype("category")) for X in (train, test))
        if new := sorted(set(tested) - set(trained)):
            unseen[name] = new
    if unseen:
        shown = listed(f"{name}={level}" for name, new in unseen.items() for level in new)
        text = f"Categories only in the test data: {shown}."
        yield Finding("unseen-categories", text, details={"columns": unseen})
