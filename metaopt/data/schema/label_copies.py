"""Finds columns that are the label in another encoding, under names that do not say so."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd

from metaopt.data.known import KnownDataset
from metaopt.data.names import key, words
from metaopt.data.reading.numbers import is_number
from metaopt.data.reading.raw_column import RawColumn
from metaopt.data.schema.label_search import names_attack
from metaopt.data.schema.labels import FLAG_VALUES, NO, YES, sounds_benign
from metaopt.data.schema.roles import ENOUGH_ROWS, is_measurement

# These mark a label even beside a measurement's word, as in attack_flag.
_SURE_WORDS = {"label", "labels", "truth"}
_SURE_TRAFFIC_WORDS = _SURE_WORDS | {
    *("attack", "malicious", "benign", "anomaly", "intrusion", "threat", "verdict", "alert"),
    *("tactic", "technique"),
}
# These do so only alone.
_LABEL_WORDS = {"class", "target"}
_TRAFFIC_LABEL_WORDS = _LABEL_WORDS | {"normal", "category", "subcategory", "family"}
_GENERIC_NAME = re.compile(r"[a-z]|[a-z]+[0-9]+")
_NUMBERED = re.compile(r"[\W_]*\d+\W*$")
_NUMBERED_FEATURES = {"", "x", "f", "v", "col", "feat", "feature"}
_MOST_BITS = 10
_INDICATOR_CELLS = FLAG_VALUES | {""}
_SEPARATOR = re.compile(r"[\W_]+")


def _is_name(label: str) -> bool:
    """Whether a class is called something that an ordinary feature would not hold."""
    return len(key(label)) > 2 and not is_number(label) and key(label) not in NO | YES


class LabelCopies:
    """Finds columns that are the label in another encoding, or a finer or coarser label.

    `benign` marks the benign rows, if the data has such a class. Outside `traffic`, `normal` or
    `family` in a column's name or values is no sign of a label.
    """

    def __init__(
        self, labels: pd.Categorical, benign: np.ndarray | None, known: KnownDataset, traffic: bool
    ) -> None:
        self._codes, self._known, self._traffic = labels.codes, known, traffic
        self._names = {key(name) for name in labels.categories if _is_name(name)}
        self._sure_words = _SURE_TRAFFIC_WORDS if traffic else _SURE_WORDS
        self._label_words = _TRAFFIC_LABEL_WORDS if traffic else _LABEL_WORDS
        self._has_benign = benign is not None
        sizes = np.bincount(self._codes)
        self._classes = int(np.count_nonzero(sizes))
        # The rows that a copy must tell from the others: the benign, or else the largest class.
        self._base = self._codes == sizes.argmax() if benign is None else benign
        base_rows = int(np.count_nonzero(self._base))
        self._smaller_side = min(base_rows, len(labels) - base_rows)
        one_class = self._codes == self._codes[self._base.argmax()]
        self._screened_rows = np.flatnonzero(one_class)[:32]

    def is_copy(self, column: RawColumn) -> bool:
        """Whether one column is a label."""
        if not self._may_be_label(column.name):
            return False
        if column.is_text:
            codes, texts = column.distinct
            return self._reproduces(column.name, codes, texts[:100].to_pylist())
        return self._reproduces(column.name, column.floats(), None)

    def indicator_copies(self, columns: Iterable[RawColumn]) -> set[str]:
        """The names of the indicator columns that together are a label, one-hot or in bits."""
        by_name = {each.name: each for each in columns if _may_be_indicator(each)}
        if not self._smaller_side or len(by_name) < 2:
            return set()
        ones = cache(lambda name: _ones(by_name[name]))
        found = self._bit_copies(by_name, ones)
        undecided = {name: None for name in by_name if name not in found}
        for prefix, names in _prefix_groups(by_name):
            if not self._may_be_label(prefix) or not all(name in undecided for name in names):
                continue
            members = {name: rows for name in names if (rows := ones(name)) is not None}
            codes = self._decoded(members.values())
            if codes is None or len(members) < 2:
                continue
            levels = [name.removeprefix(prefix) for name in members]
            described = key(prefix) in map(key, self._known.attack_types)
            if described or self._reproduces(prefix, codes, levels, is_group=True):
                found.update(members)
            elif np.count_nonzero(codes) < len(codes) / 3:
                continue  # too rare for the levels of one feature, so the prefix is chance
            for name in members:
                del undecided[name]
        loose = (n for n in undecided if not is_measurement(n) or self._names_class(n))
        return found | self._ungrouped_copies(
            {name: rows for name in loose if (rows := ones(name)) is not None and len(rows)}
        )

    def _bit_copies(
        self, names: Iterable[str], ones: Callable[[str], np.ndarray | None]
    ) -> set[str]:
        """Numbered indicators, such as kind_0 and kind_1, that are the bits of a label's code."""
        groups = defaultdict(list)
        for name in filter(_NUMBERED.search, names):
            groups[_NUMBERED.sub("", name)].append(name)
        found: set[str] = set()
        for stem, members in groups.items():
            if not 1 < len(members) <= _MOST_BITS or not self._may_be_label(stem):
                continue
            bits = {name: rows for name in members if (rows := ones(name)) is not None}
            codes = np.zeros(len(self._codes), np.int32)
            for place, rows in enumerate(bits.values()):
                codes[rows] += 1 << place
            # Features that are merely numbered may decide the class by a rule.
            named = self._traffic and key(stem) not in _NUMBERED_FEATURES
            described = key(stem) in map(key, self._known.attack_types)
            if described or self._reproduces(stem if named else "x", codes, [], named):
                found.update(bits)
        return found

    def _decoded(self, members: Iterable[np.ndarray]) -> np.ndarray | None:
        """Which indicator is set in each row, or 0 for none. None if two are ever set together."""
        codes = np.zeros(len(self._codes), np.int32)
        for code, rows in enumerate(members, 1):
            if codes[rows].any():
                return None
            codes[rows] = code
        return codes

    def _ungrouped_copies(self, ones: dict[str, np.ndarray]) -> set[str]:
        """Indicators without a common prefix that mark one class or attack each."""
        if len(self._codes) < ENOUGH_ROWS or self._smaller_side < 3:
            return set()
        pure = [name for name, rows in ones.items() if self._marks_a_class(rows)]
        # Real flags can be set in attacks only too, so try neighbours, and then telling names.
        runs = (list(run) for is_pure, run in groupby(ones, set(pure).__contains__) if is_pure)
        orders = [run[start:] for run in runs for start in range(min(len(run) - 1, 100))]
        orders.append(sorted(pure, key=lambda n: (not self._names_class(n), -len(ones[n]))))
        found: set[str] = set()
        most = 0
        for order in orders:
            adjacent = order is not orders[-1]
            covered, members = np.zeros(len(self._codes), bool), set()
            for name in order:
                if not covered[ones[name]].any():
                    covered[ones[name]] = True
                    members.add(name)
                elif adjacent:
                    break
            rows = int(np.count_nonzero(covered))
            if (
                rows > most
                and 1 < len(members) <= rows / 5
                and self._is_whole(members, covered, adjacent)
            ):
                found, most = members, rows
        rest = {name: rows for name, rows in ones.items() if name not in found}
        return found and found | self._ungrouped_copies(rest)

    def _marks_a_class(self, rows: np.ndarray) -> bool:
        """Whether these rows are some attacks, all the benign rows, or else one whole class."""
        if self._has_benign:
            some = not self._base[rows].any() and len(rows) < np.count_nonzero(~self._base)
            return bool(some) or np.array_equal(rows, np.flatnonzero(self._base))
        return np.array_equal(rows, np.flatnonzero(self._codes == self._codes[rows[0]]))

    def _is_whole(self, members: set[str], covered: np.ndarray, adjacent: bool) -> bool:
        """Whether disjoint indicators leave out one level at most."""
        if not self._has_benign:
            return len(members) >= self._classes - 1
        # Where an attack is the dropped level, the rest might be real flags beside one copy.
        likely = adjacent and len(members) > 3
        likely = likely or any(names_attack(name, self._known) for name in members)
        return bool(covered[~self._base].all() or (likely and covered[self._base].all()))

    def _names_class(self, name: str) -> bool:
        own = key(name).removeprefix("is") in self._names
        return own or sounds_benign(name) or names_attack(name, self._known)

    def _may_be_label(self, name: str) -> bool:
        sure = not self._sure_words.isdisjoint(words(name))
        return self._smaller_side > 0 and (sure or not is_measurement(name))

    def _reproduces(
        self, name: str, cells: np.ndarray, texts: Sequence[str] | None, is_group: bool = False
    ) -> bool:
        """Whether cells are a label: nearly so if the names suggest one, or else exactly."""
        shared = self._names.intersection([key(name).removeprefix("is"), *map(key, texts or ())])
        # A finding and a diagnosis can both be normal or abnormal, positive or negative.
        named = len(shared) > (0 if self._traffic else 2)
        worded = not (self._sure_words | self._label_words).isdisjoint(words(name))
        if (named or worded) and self._nearly_determined(cells):
            return True
        if len(cells) < ENOUGH_ROWS or self._smaller_side < 3:
            return False
        screened = cells[self._screened_rows]
        if len(set(screened[screened == screened].tolist())) > 1:
            return False
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        if len(distinct) > max(2, len(cells) / 5):
            return False
        pairs = self._count_pairs(codes)
        if pairs == self._classes == len(distinct):
            return True
        # A feature such as f7 may decide the class by a threshold, which is no encoding of it.
        if not self._has_benign or (not is_group and _GENERIC_NAME.fullmatch(key(name))):
            return False
        if not np.array_equal(codes == codes[self._screened_rows[0]], self._base):
            return False
        finer, coarser = pairs == len(distinct), pairs == self._classes
        coded = texts is not None or _are_codes(distinct)
        return coarser or (coded and (finer or self._traffic))

    def _count_pairs(self, codes: np.ndarray) -> int:
        """How many pairs of a value and a class occur."""
        return len(pd.unique(codes.astype(np.int64) << 32 | self._codes))

    def _nearly_determined(self, cells: np.ndarray) -> bool:
        """The column follows from the label, or tells benign from attack, in nearly all rows."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        if not 1 < len(distinct) <= max(2, min(1000, len(cells) / 2)):
            return False
        if self._count_pairs(codes) == self._classes:
            return True
        shares = [
            np.bincount(codes[side], minlength=len(distinct)) / side.sum()
            for side in (self._base, ~self._base)
        ]
        return bool(np.maximum(*shares).sum() / 2 >= 0.9)


def _are_codes(distinct: np.ndarray) -> bool:
    """Whether numbers count off classes, as 0, 1, 2 or 10, 20, 40 do. A sample may lack some."""
    steps = np.diff(np.sort(distinct[~np.isnan(distinct)]))
    if not len(steps) or not np.isfinite(steps).all():
        return False
    steps = steps / steps.min()
    return bool(np.allclose(steps, np.rint(steps)) and steps.mean() <= 2)


def _may_be_indicator(column: RawColumn) -> bool:
    """A quick test, which rules out most columns by their first rows."""
    if column.is_text:
        texts = column.text()[:32].fill_null("").to_pylist()
        return {text.strip().lower().removesuffix(".0") for text in texts} <= _INDICATOR_CELLS
    head = column.floats()[:32]
    return len(set(head[head == head].tolist())) <= 2


def _ones(column: RawColumn) -> np.ndarray | None:
    """The rows in which an indicator is set, scaled or not. None for any other column."""
    if column.is_text:
        codes, texts = column.distinct
        spelled = [text.lower().removesuffix(".0") for text in texts.to_pylist()]
        if not set(spelled) <= _INDICATOR_CELLS:
            return None
        return np.flatnonzero(np.array([text in YES | {"t"} for text in spelled])[codes])
    values = column.floats()
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if ((values > low) & (values < high)).any():
        return None
    return np.flatnonzero(values > low)


def _prefix_groups(names: Iterable[str]) -> list[tuple[str, list[str]]]:
    """Names that start alike, under their longest common prefix, the largest groups first."""
    groups = defaultdict(list)
    for name in names:
        for separator in _SEPARATOR.finditer(name):
            groups[name[: separator.start() + 1]].append(name)
    longest = {tuple(members): prefix for prefix, members in sorted(groups.items())}
    # Unrelated flags start with these.
    return [
        (prefix, list(members))
        for members, prefix in sorted(longest.items(), key=lambda each: -len(each[0]))
        if len(members) > 1 and key(prefix) not in ("", "is", "has")
    ]
