"""Finds columns that are the label again, under a name that does not say so."""

import re

import numpy as np
import pandas as pd

from metaopt.data.column import Column
from metaopt.data.labels import NO, YES
from metaopt.data.names import key, words
from metaopt.data.numbers import is_number
from metaopt.data.roles import ENOUGH_ROWS, is_measurement

# These mark a label even beside a measurement's word, as in attack_flag. The rest do not.
_SURE_LABEL_WORDS = {
    *("label", "labels", "attack", "malicious", "benign", "anomaly", "intrusion", "threat"),
    *("truth", "verdict", "alert", "tactic", "technique"),
}
_LABEL_WORDS = {"class", "target", "normal", "category", "subcategory", "family"}


def _is_name(label: str) -> bool:
    """Whether a class is called something that an ordinary feature would not hold."""
    return len(key(label)) > 2 and not is_number(label) and key(label) not in NO | YES


class LabelCopies:
    """Finds columns that are the label in another coding, or a finer or coarser label.

    Parameters
    ----------
    labels : Categorical
        The label of each row.
    benign : ndarray of bool or None
        Which rows are benign, if the data has such a class.
    """

    def __init__(self, labels: pd.Categorical, benign: np.ndarray | None) -> None:
        self._codes = labels.codes
        self._names = {key(name) for name in labels.categories if _is_name(name)}
        self._has_benign = benign is not None
        self._base = self._codes == self._codes[0] if benign is None else benign
        self._inside = np.flatnonzero(self._base)[:32]
        self._outside = np.flatnonzero(~self._base)[:32]

    def include(self, column: Column) -> bool:
        name, is_text = column.name, column.is_text
        parts = words(name)
        sure = not _SURE_LABEL_WORDS.isdisjoint(parts)
        if not len(self._inside) or not len(self._outside) or (is_measurement(name) and not sure):
            return False
        cells = column.distinct[0] if is_text else column.floats()
        spelled = column.distinct[1][:100].to_pylist() if is_text else []
        names_class = not self._names.isdisjoint([key(name).removeprefix("is"), *map(key, spelled)])
        if (sure or names_class or _LABEL_WORDS & set(parts)) and self._nearly_determined(cells):
            return True
        if len(cells) < ENOUGH_ROWS or min(len(self._inside), len(self._outside)) < 3:
            return False
        if len(set(np.nan_to_num(cells[self._inside]).tolist())) > 1:
            return False
        return self._is_coding(name, cells, is_text)

    def _is_coding(self, name: str, cells: np.ndarray, is_text: bool) -> bool:
        """One value marks the benign rows exactly, and the rest are a few names or codes."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        if not np.array_equal(codes == codes[self._inside[0]], self._base):
            return False
        if len(distinct) > max(2, len(cells) / 5):
            return False
        pairs = len(pd.unique(codes.astype(np.int64) << 32 | self._codes))
        classes = len(pd.unique(self._codes))
        # A feature such as f7 may decide the class by a threshold, which is no coding of it.
        if not self._has_benign or re.fullmatch(r"[a-z]|[a-z]+[0-9]+", key(name)):
            return pairs == classes == len(distinct)
        numbered = np.array_equal(np.diff(np.sort(distinct)), np.ones(len(distinct) - 1))
        return is_text or numbered or pairs == classes

    def _nearly_determined(self, cells: np.ndarray) -> bool:
        """The column follows from the label, or tells benign from attack, in nearly all rows."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        if not 1 < len(distinct) <= max(2, min(1000, len(cells) / 2)):
            return False
        if len(pd.unique(codes.astype(np.int64) << 32 | self._codes)) == len(
            pd.unique(self._codes)
        ):
            return True
        shares = [
            np.bincount(codes[side], minlength=len(distinct)) / side.sum()
            for side in (self._base, ~self._base)
        ]
        return bool(np.maximum(*shares).sum() / 2 >= 0.9)
