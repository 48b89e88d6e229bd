"""A run of rows as read from any format, and where the header is among a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metaopt.core.errors import InputError
from metaopt.data import limits
from metaopt.data.known import published_header
from metaopt.data.names import column_names, key
from metaopt.data.numbers import is_number

EMPTY_ROWS = "Empty rows dropped"
REPEATED_HEADERS = "Repeats of the header dropped"
HEAD_ROWS = 200


@dataclass(frozen=True)
class Reading:
    """What the user said about the files, and a count of all that reading them changed."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    notes: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")

    def sentences(self) -> list[str]:
        return [f"{what}: {count:,}." for what, count in self.notes.items() if count]


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one source. A column holds text, numbers or declared categories."""

    source: str
    columns: dict[str, pa.Array]
    lines: np.ndarray | None = None  # of each row in the file, counted from 1
    decimal: str | None = None
    unterminated: bool = False  # the file stops here without a line end

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def first_row(self) -> list[object]:
        return [cells[0].as_py() for cells in self.columns.values()]

    def data_rows(self, notes: Counter[str]) -> "Block":
        """The block without empty rows and repeats of the header."""
        empty, header = np.arange(len(self)), np.arange(len(self))
        for name, cells in reversed(self.columns.items()):
            empty = empty[_blank(cells.take(empty))] if len(empty) else empty
            if len(header) and not name.startswith("Unnamed: "):
                header = header[_repeats(name, cells.take(header))]
        header = np.setdiff1d(header, empty)
        if not len(empty) + len(header):
            return self
        notes.update({EMPTY_ROWS: len(empty), REPEATED_HEADERS: len(header)})
        kept = np.delete(np.arange(len(self)), np.r_[empty, header])
        columns = {name: cells.take(kept) for name, cells in self.columns.items()}
        lines = None if self.lines is None else self.lines[kept]
        return replace(self, columns=columns, lines=lines)


def _blank(cells: pa.Array) -> np.ndarray:
    if pa.types.is_string(cells.type):
        blank = pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
    else:
        blank = cells.is_null(nan_is_null=True)
    return blank.to_numpy(zero_copy_only=False)


def _repeats(name: str, cells: pa.Array) -> np.ndarray:
    if not pa.types.is_string(cells.type):
        return np.zeros(len(cells), bool)
    # A name that the header holds twice has gained a number, which its repeat lacks.
    spellings = pa.array([name.lower(), re.sub(r"\.\d+$", "", name).lower()])
    cells = pc.utf8_lower(pc.utf8_trim(cells, " \t\ufeff"))
    return pc.is_in(cells, spellings).to_numpy(zero_copy_only=False)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def find_header(
    source: str, rows: Sequence[Sequence[str]], notes: Counter[str]
) -> tuple[list[str], int]:
    """The column names, and how many of a file's first rows come before its data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    limits.check_columns(source, max(map(len, rows)))
    width = usual_width(rows)[1]
    used = max(sum(map(bool, row)) for row in rows)
    first_data = _first_data_row(rows)
    # Titles, group names and units all have fewer distinct cells than the header has.
    above = [len(set(row) - {""}) for row in rows[: 10 if first_data is None else first_data]]
    if above and max(above) > used / 2 and (max(above) > 1 or used == 1):
        at = above.index(max(above))
        header, start = list(rows[at]), at + 1
        header[0] = header[0].removeprefix("# ")
        # A separator at the end of only the header, or of only the rows, adds no column.
        if not any(any(row[min(width, len(header)) :]) for row in rows[at : at + 3]):
            header = [*header, *[""] * width][:width]
    else:
        at = start = first_data or 0
        row = rows[at][:-1] if len(rows[at]) > 1 and not rows[at][-1] else rows[at]
        header = published_header([not is_number(cell) for cell in row]) or []
        if not header:
            header = [f"x{position}" for position in range(len(row))]
            notes["Files without a header, whose columns are named x0, x1 and so on"] += 1
        header = [*header, *[""] * (len(rows[at]) - len(header))]
    notes["Lines above the table skipped"] += at
    return column_names(header), start


def _first_data_row(rows: list[list[str]]) -> int | None:
    """The first row with about as many numbers as the later rows, unless those have none."""
    # The left part tells as much as the whole of a very wide table.
    counts = [sum(map(is_number, row[:100])) for row in rows]
    later = sorted(count for count in counts if count)
    if not later or len(later) < sum(map(any, rows)) / 10:
        return None
    usual = later[len(later) // 2]
    for at, row in enumerate(rows):
        if counts[at] >= usual / 2 and len(row) > 1 and not _is_header(row):
            below = max(sum(map(bool, other)) for other in rows[at:])
            if sum(map(bool, row)) > below / 2:
                return at
    return None


def _is_header(row: list[str]) -> bool:
    """Whether a row of numbers names columns all the same: 0, 1, 2 or 400, 410, label."""
    numbers = [cell for cell in row if is_number(cell)]
    counting = len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]
    return counting or any(key(cell) in ("label", "class", "target") for cell in row)
