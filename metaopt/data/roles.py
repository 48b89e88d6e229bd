"""Which columns say who and when rather than what, and which give the label away."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from metaopt.data.column import Column
from metaopt.data.known import Description
from metaopt.data.labels import NO, YES
from metaopt.data.names import key, words
from metaopt.data.numbers import NUMBER_LIKE, is_number, matches
from metaopt.data.times import CLOCK, DATE, epoch_unit

TIMESTAMP = "timestamp"
SECOND_LABEL = "second label"
# In fewer rows, a real feature can look like an identifier or a label by chance.
_ENOUGH_ROWS = 20

_SIDE = "(src|source|dst|dest|destination|client|server|orig|resp|remote|local|s|d)"
_ENTITY = "(row|record|flow|conn|connection|session|sample|event|packet|capture|community|user|host|device|sensor|customer|patient|case|request|transaction)"  # noqa: E501
_BY_NAME = {
    "identifier": re.compile(
        rf"{_ENTITY}?(id|uid|uuid|guid)|(row|record|frame|serial|sample)(no|num|number|index)"
        r"|pkseqid|indexlevel\d+"
    ),
    "address": re.compile(
        rf"(ip|ipv4|ipv6|eth|mac)?{_SIDE}?(ip|ipv4|ipv6|mac|addr|address|(ip|mac)addr(ess)?)"
        rf"(?<!^[sd]ip)(?<!^ipv[46])(int|num)?|(ip|eth|mac)(src|dst)|{_SIDE}host|hostname"
        r"|id(orig|resp)h"
    ),
    "source port": re.compile(
        r"(l4|tcp|udp)?(src|source|orig|client)(port|pt)(no|num|number)?|portsrc|idorigp"
    ),
    TIMESTAMP: re.compile(
        r".*(timestamp|datetime)(utc|ms|us|ns)?|ts|date|[sl]time|(date)?(first|last)seen"
        r"|(flow)?(start|end|stop)(time|date)|(created|updated)at|unixtime"
    ),
}
_OCTETS = r"([0-9]{1,3}\.){3}[0-9]{1,3}"
_ADDRESS = (
    rf"(?i)^({_OCTETS}([:/][0-9]+)?|([0-9a-f]{{2}}[:-]){{5}}[0-9a-f]{{2}}"
    r"|[0-9a-f:]*::[0-9a-f:.]*|([0-9a-f]{1,4}:){7}[0-9a-f]{1,4})$"
)
_TIME_WORDS = {"time", "date", "epoch", "seen", "start", "end", "when", "t"}
_MEASUREMENT = re.compile(
    r"[sd]?(bytes?|byts|pkts?|packets?|ttl|port|load|loss|win|rate)|count|cnt|size|len|length"
    r"|duration|dur|iat|mean|avg|std|min|max|total|tot|sum|ratio|flags?|proto|protocol|service"
    r"|state|tos|latency|rtt|logins|errors|entropy|amount"
)
# These mark a label even beside a measurement's word, as in attack_flag. The rest do not.
_SURE_LABEL_WORDS = {
    *("label", "labels", "attack", "malicious", "benign", "anomaly", "intrusion", "threat"),
    *("truth", "verdict", "alert", "tactic", "technique"),
}
_LABEL_WORDS = {"class", "target", "normal", "category", "subcategory", "family"}


def named_role(name: str, known: Description) -> str | None:
    """Why a column of this name is no feature, whatever it holds."""
    plain = key(name)
    for reason, names in known.set_aside.items():
        if plain in map(key, names):
            return reason
    return _usual_role(plain)


@lru_cache(2**17)
def _usual_role(plain: str) -> str | None:
    return next((why for why, pattern in _BY_NAME.items() if pattern.fullmatch(plain)), None)


@lru_cache(2**17)
def is_measurement(name: str) -> bool:
    """Whether the name is that of a quantity, which no pattern in its values makes less so."""
    return any(map(_MEASUREMENT.fullmatch, words(name)))


def apparent_role(column: Column, sources: int) -> str | None:
    """Why a column is no feature, from what it holds. It may span several `sources`."""
    return _text_role(column) if column.is_text else _number_role(column, sources)


def _text_role(column: Column) -> str | None:
    codes, texts = column.distinct
    sample = texts.take(codes[:: max(1, len(codes) // 500)])
    sample = sample.filter(~matches(sample, r"^[-?]*$"))
    if not len(sample):
        return None
    if matches(sample, _ADDRESS).mean() > 0.5:
        return "address"
    if matches(sample, f"{DATE}|{CLOCK}").mean() > 0.5:
        return TIMESTAMP
    if matches(sample, NUMBER_LIKE).mean() > 0.5:
        return "source port" if key(column.name) == "sport" else None
    share = 0.5 if len(codes) >= 10 * _ENOUGH_ROWS else 0.9
    if len(codes) >= _ENOUGH_ROWS and len(texts) > share * len(codes):
        numbers = sum(map(is_number, sample.to_pylist()))
        return None if numbers > len(sample) / 2 else "text that differs from row to row"
    return None


def _number_role(column: Column, sources: int) -> str | None:
    name, parts = key(column.name), words(column.name) or [""]
    if name == "sport":
        return "source port"
    if is_measurement(column.name) and parts[-1] != "id":
        return None
    values = column.floats()
    head = values[:256][np.isfinite(values[:256])]
    if not len(head):
        return None
    timely = not _TIME_WORDS.isdisjoint(parts)
    if epoch_unit(head) and epoch_unit(values) and (timely or len(values) >= _ENOUGH_ROWS):
        return TIMESTAMP
    if timely and _rises(values, sources) and len(np.unique(values)) > 2:
        return TIMESTAMP
    if (head != np.rint(head)).any():
        return None
    if name in ("index", "idx", "row", "unnamed0") or column.name in ("#", "No."):
        return "row number"
    if len(values) < _ENOUGH_ROWS:
        return None
    if parts[-1] in ("id", "uid", "key") and len(pd.unique(values)) > len(values) / 2:
        return "identifier"
    if len(pd.unique(head)) < len(head) / sources:
        return None
    if _rises(values, sources, strictly=True):
        return "row number"
    shuffled = np.ptp(values) < 1.05 * len(values) and len(pd.unique(values)) == len(values)
    return "row number" if shuffled else None


def _rises(values: np.ndarray, sources: int, strictly: bool = False) -> bool:
    """Whether values only rise, but for a fresh start in each source."""
    steps = np.diff(values)
    falls = int(np.count_nonzero(~(steps > 0 if strictly else steps >= 0)))
    return falls < sources and len(values) >= _ENOUGH_ROWS * (falls + 1)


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
        if len(cells) < _ENOUGH_ROWS or min(len(self._inside), len(self._outside)) < 3:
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
