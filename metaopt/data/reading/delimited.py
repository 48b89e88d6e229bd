"""Delimited text: CSV, TSV, Zeek's logs and nfdump's output."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from metaopt.core.errors import InputError
from metaopt.data.names import UNNAMED, column_names, key
from metaopt.data.reading import limits
from metaopt.data.reading.blocks import (
    EMPTY_ROWS,
    NOT_DATA,
    REPEATED_HEADERS,
    Block,
    ReadOptions,
    ahead,
)
from metaopt.data.reading.layout import Layout, find_layout
from metaopt.data.reading.numbers import MISSING

HEAD_BYTES = 2**21
BLOCK_BYTES = 2**22
_BYTES_A_COLUMN = 2**12
# Arrow parses the blocks of one call on a thread each.
BLOCKS_AT_ONCE = 4
# A lone quote in an unquoted cell never closes, so the search for its partner is bounded.
_LINES_IN_A_CELL = 1000


def read_delimited(source: str, stream: IO[Any], reading: ReadOptions) -> Iterator[Block]:
    """The rows of a delimited file, a block at a time. The stream gives text, or UTF-8 bytes.

    Arrow's streaming reader would use one thread, and could not go on after a word among
    numbers, so `read_csv` gets some megabytes at a time instead.
    """
    # The csv module's own limit, 128 KiB a cell, is below the payloads in some data sets.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    head = _read_rows(source, stream, HEAD_BYTES).splitlines(keepends=True)
    layout = find_layout(source, head, reading)
    parser = _Parser(source, layout, reading)
    yield from parser.parse(b"".join(head[layout.start :]))
    chunks = iter(partial(_read_rows, source, stream, BLOCKS_AT_ONCE * parser.block_bytes), b"")
    for chunk in ahead(chunks, 1):
        yield from parser.parse(chunk)


def _read_rows(source: str, stream: IO[Any], size: int) -> bytes:
    """About `size` bytes, and the rest of the row in which they end."""
    parts = [_as_bytes(stream.read(size))]
    quotes = _count(parts[0], b'"')
    for _ in range(_LINES_IN_A_CELL):
        parts.append(line := _as_bytes(stream.readline(limits.LINE_BYTES + 1)))
        limits.check_line(source, len(line))
        quotes += line.count(b'"')
        if not line or quotes % 2 == 0:
            break
    return b"".join(parts)


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _count(chunk: bytes, byte: bytes) -> int:
    """`chunk.count(byte)`, at several times the speed."""
    if byte not in chunk:
        return 0
    # Each piece fits in the processor's cache.
    pieces = np.array_split(np.frombuffer(chunk, np.uint8), 1 + len(chunk) // 2**18)
    return sum(int(np.count_nonzero(piece == ord(byte))) for piece in pieces)


class _Parser:
    """Parses the chunks of one file in order, and keeps count of its lines."""

    def __init__(self, source: str, layout: Layout, reading: ReadOptions) -> None:
        self.source, self.layout, self.reading = source, layout, reading
        # Each block costs a little for every column, so a wide table gets larger ones.
        self.block_bytes = min(max(BLOCK_BYTES, _BYTES_A_COLUMN * len(layout.names)), 2**27)
        self.numeric = layout.numeric
        self.lines_read = layout.start
        self.summary_lines_left = 0

    def parse(self, chunk: bytes) -> Iterator[Block]:
        if not chunk:
            return
        chunk, replaced = _valid_utf8(chunk)
        self.reading.notes["Bytes that are not UTF-8, replaced (see --encoding)"] += replaced
        chunk = self.layout.rewrite(chunk)
        count = _count(chunk, b"\n") + (not chunk.endswith(b"\n"))
        numbers = np.arange(count) + self.lines_read + 1
        table = self._table(chunk)
        if table is None or len(table) != count or self.summary_lines_left:
            # Not every line is a row.
            lines = io.StringIO(chunk.decode(), newline=None).readlines()
            count = len(lines)
            rows, numbers = self._rows_only(lines)
            table = self._table(rows)
        self.lines_read += count
        if table is None:
            raise InputError(f"{self.source} is not a table, somewhere by line {self.lines_read}.")
        for batch in table.to_batches():
            columns = dict(zip(self.layout.names, batch.columns, strict=True))
            own, numbers = numbers[: len(batch)], numbers[len(batch) :]
            unterminated = not len(numbers) and chunk[-1] not in b"\r\n"
            yield Block(self.source, columns, own, self.layout.decimal, unterminated)

    def _table(self, chunk: bytes, typed: bool = True) -> pa.Table | None:
        """The rows, or None if their widths differ. If a number fails to parse, all is text."""
        numeric = self.numeric if typed else frozenset()
        # Arrow also fails on a row that is longer than a block.
        block_bytes = self.block_bytes if typed else len(chunk) + 2
        layout, number, text = self.layout, pa.float64(), pa.string()
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(chunk or b"\n"),
                pyarrow.csv.ReadOptions(column_names=layout.names, block_size=block_bytes),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator,
                    quote_char=not layout.zeek and '"',
                    newlines_in_values=not layout.zeek and b'"' in chunk,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={n: number if n in numeric else text for n in layout.names},
                    null_values=["", "-", "(empty)"] if layout.zeek else MISSING,
                    strings_can_be_null=layout.zeek,
                    decimal_point=layout.decimal or ".",
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            # Reading that column as text from here on saves parsing every block twice.
            if failed := re.match(r"In CSV column #(\d+)", str(error)):
                self.numeric = self.numeric - {layout.names[int(failed[1])]}
            return self._table(chunk, typed=False) if typed else None

    def _rows_only(self, lines: list[str]) -> tuple[bytes, np.ndarray]:
        """The data lines and their line numbers. Others are skipped and counted, or refused."""
        # A strict reader finds quotes that never close, but also balks at padding after one.
        padded = self.layout.separator != " "
        unpadded = (re.sub('" +', '"', line) if padded and '" ' in line else line for line in lines)
        reader = csv.reader(
            unpadded,
            delimiter=self.layout.separator,
            quoting=csv.QUOTE_NONE if self.layout.zeek else csv.QUOTE_MINIMAL,
            strict=True,
        )
        kept, numbers, start = [], [], 0
        try:
            for row in reader:
                if len(row) == len(self.layout.names) and not self.summary_lines_left:
                    kept += lines[start : reader.line_num]
                    numbers.append(self.lines_read + start + 1)
                elif reason := self._reason_to_skip(row):
                    self.reading.notes[reason] += 1
                else:
                    last = not any(line.strip() for line in islice(lines, reader.line_num, None))
                    raise self._ragged(len(row), self.lines_read + start + 1, last)
                start = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.source}, line {self.lines_read + start + 1}: a quotation mark is not "
                "closed where its cell ends. The file is truncated or damaged there."
            ) from error
        return "".join(kept).encode(), np.array(numbers, np.intp)

    def _reason_to_skip(self, row: list[str]) -> str | None:
        cells = [cell.strip() for cell in row if cell.strip(" \t\x1a")]
        if not cells:
            return EMPTY_ROWS
        if cells == ["Summary"]:  # nfdump ends with this line and a table of one row
            self.summary_lines_left = 3
        if self.summary_lines_left:
            self.summary_lines_left -= 1
            return NOT_DATA
        if (
            self.layout.zeek
            and cells[0] == "#fields"
            and column_names(cells[1:]) != self.layout.names
        ):
            raise InputError(
                f"{self.source} joins logs whose #fields differ. Give them as separate files."
            )
        if cells[0].startswith(("#", "```", "Summary:", "No matching flows")):
            return NOT_DATA
        named = [key(name) for name in self.layout.names if not name.startswith(UNNAMED)]
        return REPEATED_HEADERS if list(map(key, cells)) == named else None

    def _ragged(self, width: int, line: int, last: bool) -> InputError:
        if last and width < len(self.layout.names):
            advice = "The file is truncated, or is no table. Copy it again, or remove that line."
        else:
            advice = (
                "Mend that row, or check that this is a table separated by "
                f"{self.layout.separator!r} (see --separator)."
            )
        return InputError(
            f"{self.source}, line {line}: the row has {width:,} cells, but the table has "
            f"{len(self.layout.names):,} columns. {advice}"
        )


def _valid_utf8(chunk: bytes) -> tuple[bytes, int]:
    """The bytes with U+FFFD for those that are not UTF-8, and how many those were."""
    try:
        if not chunk.isascii():  # Arrow checks many times faster than decoding would
            pa.array([chunk], pa.binary()).cast(pa.string())
        return chunk, 0
    except pa.ArrowInvalid:
        text = chunk.decode(errors="replace")
        return text.encode(), text.count("\ufffd") - chunk.count("\ufffd".encode())
