"""When each row was recorded, for splitting by time."""

import re
import warnings
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from metaopt.data.known import Description

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"^(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2,4}"
    r"|[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}|[0-9]{8}T[0-9]{4}"
    r"|(?:[A-Za-z]{3},? )?"
    rf"(?:[0-9]{{1,2}}[- ]{_MONTH}[- ,]+[0-9]{{2}}|{_MONTH} +[0-9]{{1,2}}[, ]))"
)
CLOCK = r"^[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]+)?(?: ?[AaPp][Mm])?$"
_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
FIRST_EPOCH = 9e8
_YEAR = 365 * 24 * 3600


def epoch_unit(values: np.ndarray) -> str | None:
    """The unit in which these are Unix times between 1998 and 2040, within five years."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for unit, scale in _UNITS.items():
        if FIRST_EPOCH * scale < low <= high < min(2.2e9 * scale, low + 5 * _YEAR * scale):
            return unit
    return None


def read_time(stamps: pd.DataFrame, known: Description, notes: Counter[str]) -> pd.Series | None:
    """The time from the first of the timestamp columns, or None if its order is in doubt."""
    filled = [cells for _, cells in stamps.items() if _starts_as(cells, ".")]
    clocks = [cells for cells in filled if _starts_as(cells, CLOCK)]
    others = [cells for cells in filled if not _starts_as(cells, CLOCK)]
    if not filled:
        return None
    cells = (others or clocks)[0]
    name = str(cells.name)
    if _starts_as(cells, DATE) or not others:
        if clocks and others and not _starts_as(cells, ".*:"):
            cells = cells + " " + clocks[0]
        return _from_dates(cells, name, known, notes)
    numbers = _from_numbers(cells)
    if numbers.isna().all():
        return None
    unit = epoch_unit(numbers.to_numpy())
    if unit is None:
        return numbers
    return pd.to_datetime((numbers * (1e6 / _UNITS[unit])).round().astype("Int64"), unit="us")


def _starts_as(cells: pd.Series, pattern: str) -> bool:
    return any(re.match(pattern, str(cell)) for cell in cells.head(100).dropna().tolist())


def _from_numbers(cells: pd.Series) -> pd.Series:
    if cells.dtype == "str":
        cells = cells.str.replace(",", ".")
        cells = cells.where(cells.str.fullmatch(r"-?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?"))
        cells = cells.astype("float64[pyarrow]")
    return cells.astype(float)


def _from_dates(
    cells: pd.Series, name: str, known: Description, notes: Counter[str]
) -> pd.Series | None:
    with suppress(pa.ArrowInvalid):  # ISO 8601, the usual form, at many times pandas' speed
        return pd.Series(_iso(cells), name=name)
    codes, texts = pd.factorize(cells.replace("", None))
    day_first = _day_first(texts, known)
    if day_first is None:
        notes[
            f"Dates in {name!r} that may start with the day or the month, and so give no order "
            "(write them as 2024-01-31 to split by time)"
        ] += len(cells)
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas remarks on each format it guesses
        layout = guess_datetime_format(texts[0], dayfirst=day_first)
        layout = "ISO8601" if layout and layout.startswith("%Y-%m-%d") else layout
        # Each parser takes what the faster one before it left.
        quick = pc.strptime(pa.array(texts), layout or "%F", "us", error_is_null=True)
        times = pd.Series(quick.to_numpy(zero_copy_only=False), dtype="datetime64[us]")
        for each in filter(None, (layout, "mixed")):
            left = times.isna().to_numpy()
            parsed = pd.to_datetime(
                texts[left], format=each, dayfirst=day_first, errors="coerce", utc=True
            )
            times[left] = parsed.tz_localize(None).as_unit("us")
    if known.office_hours and times.dt.hour.max() <= 12 and not texts.str.contains("M").any():
        afternoon = times.dt.hour.between(1, 7)
        times[afternoon] += pd.Timedelta(hours=12)
        notes["Times before 8:00 read as afternoon, since the clock has no PM"] += int(
            afternoon.to_numpy()[codes[codes >= 0]].sum()
        )
    return pd.Series(times.array.take(codes, allow_fill=True), name=name)


def _iso(cells: pd.Series) -> np.ndarray:
    text = pa.array(cells)
    text[:16].cast(pa.timestamp("us"))  # fails fast
    return text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)


def _day_first(texts: pd.Index, known: Description) -> bool | None:
    """Whether dates such as 03/07/2017 start with the day. None if that matters and is open."""
    days = texts.str.slice(0, 6).unique().to_series()
    pairs = days.str.extract(r"^(\d{1,2})[-/.](\d{1,2})[-/.]").dropna().astype(int)
    if pairs.empty or (pairs[1] > 12).any():
        return False
    if (pairs[0] > 12).any() or known.day_first:
        return True
    return None if (pairs.nunique() > 1).all() else True
