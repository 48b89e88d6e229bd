"""Which columns say who and when rather than what."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from metaopt.data.column import Column
from metaopt.data.known import Description
from metaopt.data.names import key, words
from metaopt.data.numbers import NUMBER_LIKE, is_number, matches
from metaopt.data.times import CLOCK, DATE, FIRST_EPOCH, epoch_unit

TIMESTAMP = "timestamp"
SECOND_LABEL = "second label"
# In fewer rows, a real feature can look like an identifier or a label by chance.
ENOUGH_ROWS = 20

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
_TIME_WORDS = {"time", "date", "epoch", "seen", "start", "end", "when", "t", "ts"}
_ANNOTATION_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks", "ticket"}
# No flow is idle for this many microseconds, three years.
_LONGEST_IDLE = 1e14
_MEASUREMENT = re.compile(
    r"[sd]?(bytes?|byts|pkts?|packets?|ttl|port|load|loss|win|rate)|count|cnt|size|len|length"
    r"|duration|dur|iat|mean|avg|std|min|max|total|tot|sum|ratio|flags?|proto|protocol|service"
    r"|state|tos|latency|rtt|logins|errors|entropy|amount"
)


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
    if (words(column.name) or [""])[-1] in _ANNOTATION_WORDS:
        return "an analyst's note"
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
    share = 0.5 if len(codes) >= 10 * ENOUGH_ROWS else 0.9
    if len(codes) >= ENOUGH_ROWS and len(texts) > share * len(codes):
        numbers = sum(map(is_number, sample.to_pylist()))
        return None if numbers > len(sample) / 2 else "text that differs from row to row"
    return None


def _number_role(column: Column, sources: int) -> str | None:
    name, parts = key(column.name), words(column.name) or [""]
    if name == "sport":
        return "source port"
    values, timely = column.floats(), not _TIME_WORDS.isdisjoint(parts)
    measured = is_measurement(column.name) and parts[-1] != "id"
    # Some releases of CICFlowMeter count a flow's first idle period from 1970.
    if "idle" in parts and ((values > _LONGEST_IDLE) & (values < np.inf)).any():
        return "holds Unix times in place of durations"
    if _is_clock(values, timely, measured):
        return TIMESTAMP
    if measured:
        return None
    head = values[:256][np.isfinite(values[:256])]
    if not len(head):
        return None
    if timely and _rises(values, sources) and len(np.unique(values)) > 2:
        return TIMESTAMP
    if (head != np.rint(head)).any():
        return None
    if name in ("index", "idx", "row", "unnamed0") or column.name in ("#", "No."):
        return "row number"
    if len(values) < ENOUGH_ROWS:
        return None
    if parts[-1] in ("id", "uid", "key") and len(pd.unique(values)) > len(values) / 2:
        return "identifier"
    if len(pd.unique(head)) < len(head) / sources:
        return None
    if _rises(values, sources, strictly=True):
        return "row number"
    shuffled = np.ptp(values) < 1.05 * len(values) and len(pd.unique(values)) == len(values)
    return "row number" if shuffled else None


def _is_clock(values: np.ndarray, timely: bool, measured: bool) -> bool:
    """Whether the values are Unix times, but for a 0 or -1 where nothing happened."""
    head = values[:256]
    if ((head > 0) & (head < FIRST_EPOCH)).any():
        return False
    times = values[values > 0]
    unit = epoch_unit(times) if len(times) else None
    if unit is None or timely:
        return unit is not None
    # A count of bytes can pass for seconds since 1970, and a link's speed for a single moment.
    return not (measured and unit == "s") and len(pd.unique(times)) >= ENOUGH_ROWS


def _rises(values: np.ndarray, sources: int, strictly: bool = False) -> bool:
    """Whether values only rise, but for a fresh start in each source."""
    steps = np.diff(values)
    falls = int(np.count_nonzero(~(steps > 0 if strictly else steps >= 0)))
    return falls < sources and len(values) >= ENOUGH_ROWS * (falls + 1)
