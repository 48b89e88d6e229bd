"""The block of rows that every format's parser yields, and the options for parsing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from metaopt.core.errors import InputError
from metaopt.data.known import KnownDataset
from metaopt.data.names import UNNAMED, key, listed, match

T = TypeVar("T")
EMPTY_ROWS = "Empty rows dropped"
NOT_DATA = "Comment and summary lines skipped"
NOT_FLOWS = "Events other than flows skipped"
REPEATED_HEADERS = "Repeats of the header dropped"


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for text files. `notes` counts the rows and cells that reading changes."""

    verbatim: Callable[[str, KnownDataset], bool]  # whether a column's cells stay as written
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    known: KnownDataset | None = None  # the data set, if that is settled already
    notes: Counter[str] = field(default_factory=Counter)
    cell_counts: dict[str, Counter[str]] = field(default_factory=dict, init=False)  # by column

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        try:
            " ".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown --encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252."
            ) from None

    def sentences(self) -> list[str]:
        """Every drop and change so far."""
        notes = [f"{what}: {count:,}." for what, count in self.notes.items() if count]
        for what, counts in self.cell_counts.items():
            each = listed((f"{name} {count:,}" for name, count in counts.items()), 20, "columns")
            notes.append(f"{what}: {counts.total():,} ({each}).")
        return notes


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one source. A column holds text, numbers or declared categories."""

    source: str
    columns: dict[str, pa.Array]
    lines: np.ndarray | None = None  # of each row in the file, counted from 1
    decimal: str | None = None
    unterminated: bool = False  # the file stops here without a line end
    quoted: Collection[str] = ()  # columns whose every cell is a JSON string
    sparse: bool = False  # a column that the source leaves out is all zeros
    start: int = 0  # how many data rows of the source come before it
    positions: np.ndarray | None = None  # of each row in its DataFrame

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def first_row(self) -> list[object]:
        return [cells[0].as_py() for cells in self.columns.values()]

    def data_rows(self, known: KnownDataset, notes: Counter[str]) -> "Block":
        """The block without empty rows, repeats of the header, a total, and what is no flow."""
        block = self._without(self._rows_where(_is_blank), EMPTY_ROWS, notes)
        block = block._without(block._rows_where(_is_name), REPEATED_HEADERS, notes)
        first = next(iter(block.columns.values()), pa.nulls(0))
        is_total = len(first) and key(str(first[-1])) in ("total", "totals", "grandtotal")
        if is_total and list(first).count(first[-1]) == 1:
            block = block._without(np.array([-1]), NOT_DATA, notes)
        for own, value in (known.records | known.skipped).items():
            for name in match([own], block.columns).values():
                cells = pc.utf8_trim_whitespace(block.columns[name].cast(pa.string()))
                other = np.asarray(pc.equal(cells.fill_null(""), value)) == (own in known.skipped)
                block = block._without(np.flatnonzero(other), NOT_FLOWS, notes)
        return block

    def _rows_where(self, test: Callable[[str, pa.Array], ArrayLike]) -> np.ndarray:
        """The rows whose every cell passes."""
        rows = np.arange(len(self))
        # Columns of numbers come first, since they rule out most rows at the least cost.
        for name, cells in sorted(self.columns.items(), key=lambda each: _is_text(each[1])):
            if not len(rows := rows[np.asarray(test(name, cells.take(rows)))]):
                break
        return rows

    def _without(self, rows: np.ndarray, reason: str, notes: Counter[str]) -> "Block":
        notes[reason] += len(rows)
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def take(self, kept: np.ndarray) -> "Block":
        columns = {name: cells.take(kept) for name, cells in self.columns.items()}
        lines = None if self.lines is None else self.lines[kept]
        positions = None if self.positions is None else self.positions[kept]
        return replace(self, columns=columns, lines=lines, positions=positions)


def ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """The items, of which a thread makes the next `count` while the caller uses the last."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, 1))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, count))
            yield from ready


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)


def _is_blank(name: str, cells: pa.Array) -> ArrayLike:
    if _is_text(cells):
        return pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
    return cells.is_null(nan_is_null=True)


def _is_name(name: str, cells: pa.Array) -> ArrayLike:
    if (unnamed := name.startswith(UNNAMED)) or not _is_text(cells):
        return np.full(len(cells), unnamed)
    # A name that the header holds twice has gained a number, which its repeat lacks.
    spellings = pa.array([name.lower(), re.sub(r"\.\d+$", "", name).lower()])
    return pc.is_in(pc.utf8_lower(pc.utf8_trim(cells, " \t\ufeff")), spellings)
