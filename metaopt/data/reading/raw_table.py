"""Blocks from any number of sources, joined into columns by name."""

import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from metaopt.core.errors import InputError
from metaopt.data.cells import LARGEST
from metaopt.data.known import UNKNOWN, KnownDataset, column_key, recognise
from metaopt.data.names import fits, listing, match
from metaopt.data.reading.blocks import Block, ReadOptions
from metaopt.data.reading.categories import is_case_sensitive, is_word, merge_spellings
from metaopt.data.reading.formats import Source, read_blocks
from metaopt.data.reading.raw_column import Kind, RawColumn
from metaopt.data.reading.units import UNITS, find_ticks, rescaled

# Below this, one more copy is cheap, and buys a frame that pandas handles faster.
_COPIED_CELLS = 2**26


class _Span(NamedTuple):
    start: int  # in the table
    rows: range | np.ndarray  # in its source
    source: str
    lines: np.ndarray | None


class RawTable:
    """Columns before their types and roles are chosen, with the file and line of each row."""

    def __init__(self, reading: ReadOptions, ticks: float | None = None) -> None:
        self.reading = reading
        self.ticks = ticks  # units of duration in a second; by default, as in the first source
        self.sparse = False
        self.columns: dict[str, RawColumn] = {}
        self.known = self._source_known = UNKNOWN
        self.length = 0
        self.rows: slice | np.ndarray = slice(None)  # which of those that were read it still has
        self.sources: list[str] = []
        self.source_lengths: list[int] = []
        self.unterminated: list[int] = []  # rows that end a file without a line end
        self._spans: list[_Span] = []
        self._source_columns: list[dict[str, None]] = []

    @property
    def cells(self) -> int:
        return self.length * len(self.columns)

    def read(
        self, sources: Iterable[Source], rows: np.ndarray | None = None, most: float = np.inf
    ) -> "RawTable":
        """Add every row, or those at the sorted positions `rows`. Stop beyond `most` cells."""
        start = 0
        for source in sources:
            for block in read_blocks(source, self.reading):
                kept = None
                if rows is not None:
                    kept = rows[slice(*rows.searchsorted([start, start + len(block)]))] - start
                self.append(block, kept)
                start += len(block)
                if self.cells > most:
                    return self
        return self

    def append(
        self, block: Block, kept: np.ndarray | None = None, skip: Collection[str] = ()
    ) -> None:
        """Add a block, or only its `kept` rows. The columns to `skip` are not stored."""
        if not block.start or not self.sources:
            own = self.reading.known or recognise(list(block.columns), block.first_row())
            self._source_known = own
            if not self.sources:
                self.known, self.sparse = own, block.sparse
            self.sources.append(block.source)
            self.source_lengths.append(0)
            self._source_columns.append({})
        block = self._in_own_unit(block)
        rows = range(block.start, block.start + len(block)) if kept is None else block.start + kept
        if kept is not None:
            block = replace(block.take(kept), unterminated=False)
        ours = match(block.columns, self.columns, column_key)
        for theirs, cells in block.columns.items():
            name = ours.get(theirs, theirs)
            self._source_columns[-1][name] = None
            if theirs not in skip:
                self.column(name).append(cells, block.decimal, theirs in block.quoted)
        self._spans.append(_Span(self.length, rows, block.source, block.lines))
        self.length += len(block)
        self.source_lengths[-1] += len(block)
        for name in self.columns.keys() - ours.values():
            self.column(name)
        if block.unterminated:
            self.unterminated.append(self.length - 1)

    def _in_own_unit(self, block: Block) -> Block:
        ticks = find_ticks(block, self._source_known)
        self.ticks = self.ticks or ticks
        if not ticks or not self.ticks or ticks == self.ticks:
            return block
        converted = f"Rows whose durations went from {UNITS[ticks]} to {UNITS[self.ticks]}"
        self.reading.notes[converted] += len(block)
        return rescaled(block, self._source_known, self.ticks / ticks)

    def column(self, name: str) -> RawColumn:
        """A column, filled up for the rows whose source lacks it."""
        if name not in self.columns:
            verbatim = self.reading.verbatim(name, self.known)
            # A cycle would keep every column's buffer until the next garbage collection.
            locate = partial(RawTable._locate, weakref.proxy(self))
            self.columns[name] = RawColumn(name, locate, verbatim)
        column = self.columns[name]
        if absent := self.length - column.length:
            column.append(pa.repeat(pa.scalar(0 if self.sparse else None, "float64"), absent), None)
        return column

    def _locate(self, row: int) -> str:
        row = row if isinstance(self.rows, slice) else int(self.rows[row])
        span = self._spans[bisect_right(self._spans, row, key=lambda each: each.start) - 1]
        line = "" if span.lines is None else f" (line {span.lines[row - span.start]})"
        return f"{span.source}, row {span.rows[row - span.start] + 1}{line}"

    @property
    def name(self) -> str:
        others = len(self.sources) - 1
        return self.sources[0] + (f" (with {others:,} more)" if others else "")

    def find(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are columns, as the table spells them."""
        return list(match(names, self.columns).values())

    def require_everywhere(self, names: Iterable[str], cure: str, known: KnownDataset) -> None:
        """Refuse a source that lacks one of these columns of `known`, unless its format may."""
        optional = ["x*"] if self.sparse else known.optional if known is self.known else []
        names = [name for name in names if not fits(name, optional)]
        for source, present in zip(self.sources, self._source_columns, strict=True):
            if absent := [name for name in names if name not in present]:
                raise InputError(
                    f"{source} lacks the column {listing(absent)}, {cure} "
                    f"Its columns are {listing(present, 100)}."
                )

    def restrict(self, rows: np.ndarray) -> None:
        """Keep these rows only."""
        self.rows, self.length = rows, len(rows)
        for column in self.columns.values():
            column.restrict(rows)

    def feature(self, name: str, kind: Kind | None) -> np.ndarray | pd.Categorical:
        """A column as `Dataset.X` holds it, with missing and infinite cells counted."""
        values = self.column(name).read(kind, self.reading.notes)
        if isinstance(values, pd.Categorical):
            self.count_cells("Missing cells", name, values.codes < 0)
            if not is_case_sensitive(name):
                values, changed = merge_spellings(values, is_word)
                self.reading.notes[f"Cells of {name!r} in another spelling, merged"] += changed
            return values
        if not -LARGEST <= values.min() <= values.max() <= LARGEST:
            self.count_cells("Missing cells", name, np.isnan(values))
            infinite = np.isinf(values)
            self.count_cells("Infinite cells, read as missing", name, infinite)
            values[infinite] = np.nan
            self.count_cells("Cells too large for float32", name, np.abs(values) > LARGEST)
        return self.columns[name].narrowed(values)

    def count_cells(self, what: str, name: str, cells: np.ndarray) -> None:
        """Add the flagged cells of a column to the note that starts with `what`."""
        if count := np.count_nonzero(cells):
            self.reading.cell_counts.setdefault(what, Counter())[name] += int(count)

    def frame(self, columns: Mapping[str, object]) -> pd.DataFrame:
        copy = len(columns) > 100 and self.length * len(columns) < _COPIED_CELLS
        if copy and all(getattr(each, "dtype", None) == np.float64 for each in columns.values()):
            # pandas would check the columns one by one.
            return pd.DataFrame(np.array([*columns.values()]).T, columns=list(columns), copy=False)
        return pd.DataFrame(dict(columns), index=pd.RangeIndex(self.length), copy=copy)
