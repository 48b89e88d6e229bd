"""Text to numbers, in the spellings that exporters and spreadsheets use."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NO_VALUE = ["", "-", "--", "---", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
# What a spreadsheet writes where a formula has no answer.
_NO_VALUE += ["#div/0!", "#num!", "#value!"]
MISSING = sorted({case(text) for text in _NO_VALUE for case in (str, str.upper, str.title)})
_PLAIN = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"
# What a person would call a number, whether or not it can be read: 1,5  (12)  $3  40 ms
NUMBER_LIKE = (
    "^[-+−(<>~$€£ ]*[.,]?[0-9][0-9.,' \u00a0\u202f]*([eE][-+]?[0-9]+)?[-)]? ?[%$€£A-Za-zµ/]{0,4}$"
)
_NUMBER = re.compile(f"{_PLAIN}|{NUMBER_LIKE}")
_SCALED = re.compile(r"(.*\d) ?([kKMGT%])")
_POWERS = {"k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "%": -2}
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}
_FRACTION = {
    mark: re.compile(rf"[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?|[+-]?[\d{other} ']+\d{{3}}[{mark}]\d+")
    for mark, other in (".,", ",.")
}
# 1,234 and 1.234 are a thousand and more in one country, and little over one in another.
AMBIGUOUS = re.compile(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell))


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark of these cells, or None if they are ambiguous or use both."""
    marks = [
        mark
        for mark in ".,"
        if any(
            _FRACTION[mark].fullmatch(cell) and not AMBIGUOUS.fullmatch(cell)
            for cell in (_normal(cell) for cell in cells if mark in cell)
        )
    ]
    return marks[0] if len(marks) == 1 else None


def parse_plain_numbers(cells: pa.Array, decimal: str | None) -> np.ndarray | None:
    """The cells as floats if all are plain numbers or missing, and some are numbers."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return quick_cast(cells, pa.float64())
    cells = _without_missing(cells)
    if cells.null_count == len(cells):
        return None
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return quick_cast(cells, pa.float64())
    return None


def parse_numbers(
    cells: pa.Array, decimal: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell as a float, which cells needed rewriting for it, and which are words."""
    cells = _without_missing(cells)
    plain = matches(cells, _PLAIN)
    if decimal == ",":
        plain &= ~matches(cells, r"\.")
    values = np.full(len(cells), np.nan)
    values[plain] = pc.cast(cells.filter(plain), pa.float64()).to_numpy()
    is_word = ~plain & cells.is_valid().to_numpy(zero_copy_only=False)
    rewritten = np.zeros(len(cells), bool)
    numeric_start = np.flatnonzero(is_word & matches(cells, r"^[-+−.,]?(\p{Nd}|∞)"))
    for at, cell in zip(numeric_start, cells.take(numeric_start).to_pylist(), strict=True):
        if (number := _parse_formatted(_normal(cell), decimal)) is not None:
            values[at], rewritten[at], is_word[at] = number, True, False
    return values, rewritten, is_word


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(cells, pattern).fill_null(False))


def canonical(text: str) -> str:
    """One spelling for a category that is a number, so that 1, 1.0 and 1.00 are the same."""
    if not re.fullmatch(r"[+-]?[0-9]{1,15}\.[0-9]+([eE][+-][0-9]{1,2})?", text):
        return text
    return repr(float(text)).removesuffix(".0")


def _normal(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("∞", "inf")


def _without_missing(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(cells, pa.array(MISSING))
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def quick_cast(cells: pa.Array, kind: pa.DataType) -> np.ndarray:
    """A cast that fails is slow, since it runs on to the end. This tries a few cells first."""
    cells[:16].cast(kind)
    return np.asarray(cells.cast(kind))


def _parse_formatted(cell: str, decimal: str | None) -> float | None:
    """A number with a unit suffix, digit groups or a decimal comma, or in hexadecimal."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", cell):
        return float(int(cell, 16))
    exponent = ""
    if scaled := _SCALED.fullmatch(cell):
        cell, exponent = scaled[1], f"e{_POWERS[scaled[2]]}"
    if decimal is None:
        if "," in cell and AMBIGUOUS.fullmatch(cell):
            return None
        decimal = decimal_mark([cell]) or "."
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    cell = cell.replace(decimal, ".") + exponent
    return float(cell) if re.match(_PLAIN, cell) else None
