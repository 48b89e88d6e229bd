"""Which rows are copies of each other, and how a split treats them."""

from functools import cached_property

import numpy as np
import pandas as pd

from metaopt.core.errors import unknown
from metaopt.data.cells import level_names
from metaopt.data.frames import is_categorical, number_blocks
from metaopt.data.names import count_of

DUPLICATES = ("once", "keep")
# A row is frequent if it has this many copies, and they are more than this share of its class.
FREQUENT_COPIES, FREQUENT_SHARE = 10, 0.01
_CACHED_CELLS = 1 << 15


def _number_hashes(block: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each number, whatever its type. NaN and infinity are all one gap."""
    floats = np.add(block, 0.0, dtype=np.float64, order="C")  # -0.0 + 0.0 is 0.0
    floats[~np.isfinite(floats)] = np.nan
    return pd.util.hash_array(floats.ravel()).reshape(block.shape)


def _category_hashes(column: pd.Series) -> np.ndarray:
    """A 64-bit hash of each cell's name, whatever its code."""
    names = pd.util.hash_array(np.array(level_names(column), dtype=object), categorize=False)
    return np.append(names, np.uint64(0))[column.array.codes]


def _hash_weights(n: int) -> np.ndarray:
    """Fixed odd multipliers, so that a weighted sum of hashes depends on their order."""
    return pd.util.hash_array(np.arange(1, n + 1)) | np.uint64(1)


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash of each row. Among 3 million rows, a false match has odds of 1 in 4 million."""
    weights = _hash_weights(frame.shape[1])
    hashes = np.zeros(len(frame), np.uint64)
    for positions, block in number_blocks(frame):
        step = max(256, _CACHED_CELLS // len(positions))
        for start in range(0, len(frame), step):
            cells = _number_hashes(block[:, start : start + step])
            cells *= weights[positions, np.newaxis]
            hashes[start : start + step] += cells.sum(axis=0)
    for position in np.flatnonzero(is_categorical(frame)):
        hashes += _category_hashes(frame.iloc[:, position]) * weights[position]
    return hashes


def column_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash of each column's cells, in their order."""
    weights = _hash_weights(len(frame))
    hashes = np.zeros(frame.shape[1], np.uint64)
    for positions, block in number_blocks(frame):
        hashes[positions] = _number_hashes(block) @ weights
    for position in np.flatnonzero(is_categorical(frame)):
        hashes[position] = _category_hashes(frame.iloc[:, position]) @ weights
    return hashes


def seen_in(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """For each test row, whether a training row has the same features."""
    test = test[train.columns]
    # A decimal read as float32 on one side only would never equal itself on the other.
    narrowed = {
        name: np.float32
        for name, ours, theirs in zip(train.columns, train.dtypes, test.dtypes, strict=True)
        if {ours.name, theirs.name} == {"float32", "float64"}
    }
    if narrowed:
        with np.errstate(over="ignore"):
            train, test = train.astype(narrowed), test.astype(narrowed)
    return pd.Index(row_hashes(test)).isin(row_hashes(train))


class Repeats:
    """The rule for repeated rows, applied to one table.

    Rows with equal features share a side of every split, and each copy counts there. A frequent
    row, such as a flood's, always trains: held out, it would decide the test score alone, and the
    detector would never have seen most of the traffic.

    If most distinct rows have features that occur with more than one class, how often each occurs
    is the signal. Then, as under `duplicates="keep"`, copies are split like any other rows.

    Parameters
    ----------
    y : int array
        Class codes from 0.
    preference : array, optional
        Of the copies of a row, the one with the lowest value stands for all; by default the first.

    Attributes
    ----------
    share_a_side : bool
    rows : int array
        The rows that a split deals out: one copy of each, or all if they need not share a side.
    """

    def __init__(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        duplicates: str = "once",
        preference: np.ndarray | None = None,
    ) -> None:
        if duplicates not in DUPLICATES:
            raise unknown("rule for duplicates", duplicates, DUPLICATES)
        self._X, self._y, self._preference = X, y, preference
        self.are_signal = duplicates == "once" and (
            2 * self.classes_per_id[self.classes_per_id > 1].sum() > len(self.distinct)
        )
        self.share_a_side = duplicates == "once" and not self.are_signal
        self.rows = self.distinct if self.share_a_side else np.arange(len(y))

    @cached_property
    def ids(self) -> np.ndarray:
        """For each row, a number that it shares with the rows of equal features."""
        return pd.factorize(row_hashes(self._X))[0]

    @cached_property
    def copy_ids(self) -> np.ndarray:
        """For each row, a number that it shares with the rows of equal features and class."""
        return pd.factorize(self.ids * (int(self._y.max(initial=0)) + 1) + self._y)[0]

    @cached_property
    def distinct(self) -> np.ndarray:
        """The positions, in order, of one copy of each row."""
        if self._preference is None:
            return np.flatnonzero(~pd.Index(self.copy_ids).duplicated())
        order = np.argsort(self._preference, kind="stable")
        return np.sort(order[~pd.Index(self.copy_ids[order]).duplicated()])

    @cached_property
    def classes_per_id(self) -> np.ndarray:
        return np.bincount(self.ids[self.distinct])

    @cached_property
    def frequent(self) -> np.ndarray:
        """For each row, whether it has the features of a frequent row.

        At most the commoner half of a class's distinct rows are frequent, so that some are left
        to test on.
        """
        if not self.share_a_side:
            return np.zeros(len(self._y), bool)
        classes = self._y[self.distinct]
        copies = np.bincount(self.copy_ids)[self.copy_ids[self.distinct]]
        many = np.flatnonzero(
            (copies >= FREQUENT_COPIES) & (copies > FREQUENT_SHARE * np.bincount(self._y)[classes])
        )
        rank = pd.Series(-copies[many]).groupby(classes[many]).rank(method="first").to_numpy()
        many = many[rank <= np.ceil(np.bincount(classes) / 2)[classes[many]]]
        return np.isin(self.ids, self.ids[self.distinct[many]], kind="table")

    @property
    def units(self) -> np.ndarray:
        """For each row, a number that it shares with the rows that must share its side."""
        return self.ids if self.share_a_side else np.arange(len(self._y))

    @property
    def rule(self) -> str:
        """The value of `duplicates` that treats a part of this table as the whole was treated."""
        return "once" if self.share_a_side else "keep"

    def seen(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """For each of the rows `test`, whether one of the rows `train` has the same features."""
        return np.isin(self.ids[test], self.ids[train], kind="table")

    def notes(self, noun: str = "rows") -> tuple[str, ...]:
        """What the rule did, if any row repeats."""
        copies = len(self._y) - len(self.distinct)
        if not copies:
            return ()
        counted = f"{count_of(copies, len(self._y), noun)} repeat another row"
        if self.share_a_side:
            return (f"{counted}. Copies share a side of every split, and each one counts.",)
        if self.are_signal:
            return (
                f"{counted}. They are split like other rows: most distinct rows occur with more "
                "than one label, so how often each occurs is signal.",
            )
        return (f"{counted} and were split like other rows, as asked.",)
