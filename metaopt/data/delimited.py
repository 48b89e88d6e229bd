"""CSV and its kin: TSV, Zeek's logs and nfdump's output."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from metaopt.core.errors import InputError
from metaopt.data import limits
from metaopt.data.blocks import (
    EMPTY_ROWS,
    HEAD_ROWS,
    REPEATED_HEADERS,
    Block,
    Reading,
    find_header,
    usual_width,
)
from metaopt.data.names import column_names, key
from metaopt.data.numbers import decimal_mark

BLOCK_CHARACTERS = 2**23
# The comma comes last and so loses ties, since it is also a decimal mark.
_SEPARATORS = "\t;|,"
_NOT_DATA = "Comment and summary lines skipped"


def read_delimited(source: str, text: IO[str], reading: Reading) -> Iterator[Block]:
    """The rows of a delimited file, a few megabytes at a time, with every cell as text."""
    # The csv module's own limit, 128 KiB a cell, is below the payloads in some data sets.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    run = _read_lines(source, text, BLOCK_CHARACTERS)
    parser, start = _Parser.from_head(source, run, reading)
    run = run.split("\n", start)[-1] if run.count("\n") >= start else ""
    # Each block costs a little for every column, so a wide table gets larger ones.
    size = max(BLOCK_CHARACTERS, len(parser.names) << 13)
    run = run or _read_lines(source, text, size)
    while run:
        yield parser.parse(run)
        run = _read_lines(source, text, size)


def _read_lines(source: str, text: IO[str], size: int) -> str:
    """About `size` characters, up to a line end that is outside quotes."""
    parts = [text.read(size), text.readline(limits.LINE_CHARACTERS)]
    if len(parts[1]) == limits.LINE_CHARACTERS:
        raise InputError(
            f"{source} has a line longer than the limit of {limits.LINE_CHARACTERS:,} characters."
        )
    quotes = sum(part.count('"') for part in parts if '"' in part)
    # A lone quote in an unquoted cell never closes, so the search for its pair is bounded.
    while quotes % 2 and len(parts) < 1000 and (line := text.readline(2**16)):
        parts.append(line)
        quotes += line.count('"')
    if not parts[-1].endswith("\n"):
        parts.append(text.readline(limits.LINE_CHARACTERS))
    return "".join(parts)


def _given_separator(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"--separator is one ASCII character or 'tab', not {separator!r}.")
    return separator


@dataclass
class _Parser:
    source: str
    names: list[str]
    separator: str
    decimal: str | None
    reading: Reading
    lines_read: int
    zeek: bool = False
    summary_lines_left: int = 0

    @classmethod
    def from_head(cls, source: str, run: str, reading: Reading) -> tuple["_Parser", int]:
        """The parser for a file that starts with `run`, and the number of lines above its data."""
        lines = run.split("\n", HEAD_ROWS)
        lines = lines[: max(20, min(HEAD_ROWS, 2**18 // (1 + max(map(len, lines[:10])))))]
        for at, line in enumerate(lines[:10]):
            if line.startswith("#fields\t"):
                names = column_names(line.split("\t")[1:])
                return cls(source, names, "\t", ".", reading, at + 1, zeek=True), at + 1

        def split(separator: str) -> tuple[list[list[str]], list[int]]:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            found = [(row, reader.line_num) for row in reader]
            return [row for row, _ in found], [0, *(end for _, end in found)]

        choices = _given_separator(reading.separator) if reading.separator else _SEPARATORS
        separator = max(choices, key=lambda each: usual_width(split(each)[0])[0])
        rows, ends = split(separator)
        names, above = find_header(source, rows, reading.notes)
        decimal = reading.decimal or decimal_mark(cell for row in rows[above:] for cell in row)
        return cls(source, names, separator, decimal, reading, ends[above]), ends[above]

    def parse(self, run: str) -> Block:
        if "\ufffd" in run:
            self.reading.notes["Unreadable characters (see --encoding)"] += run.count("\ufffd")
        if '"' in run:
            run = re.sub(rf'{re.escape(self.separator)} +"', f'{self.separator}"', run)
        unterminated = not run.endswith("\n")
        count = run.count("\n") + unterminated
        lines = np.arange(count) + self.lines_read + 1
        try:
            table = self._table(run)
        except pa.ArrowInvalid:
            table = None
        if table is None or len(table) != count:
            rows, lines = self._rows_only(run)
            table = self._table(rows)
        self.lines_read += count
        cells = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]
        columns = dict(zip(self.names, cells, strict=True))
        return Block(self.source, columns, lines, self.decimal, unterminated)

    def _table(self, run: str) -> pa.Table:
        data = (run or "\n").encode()
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, quote_char=not self.zeek and '"', newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, pa.string()),
                null_values=["", "-", "(empty)"] if self.zeek else [""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _rows_only(self, run: str) -> tuple[str, np.ndarray]:
        """The lines that are rows, and their numbers. Any other is counted, or is an error."""
        lines = io.StringIO(run, newline="\n").readlines()
        quoting = csv.QUOTE_NONE if self.zeek else csv.QUOTE_MINIMAL
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, strict=True)
        kept, numbers, start = [], [], 0
        try:
            for row in reader:
                if len(row) == len(self.names) and not self.summary_lines_left:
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
        return "".join(kept), np.array(numbers, np.intp)

    def _reason_to_skip(self, row: list[str]) -> str | None:
        cells = [cell.strip() for cell in row if cell.strip(" \t\x1a")]
        if not cells:
            return EMPTY_ROWS
        if cells == ["Summary"]:  # nfdump ends with this line and a table of one row
            self.summary_lines_left = 3
        if self.summary_lines_left:
            self.summary_lines_left -= 1
            return _NOT_DATA
        if cells[0].startswith(("#", "```", "Summary:")):
            return _NOT_DATA
        if list(map(key, cells)) == list(map(key, self.names[: len(cells)])):
            return REPEATED_HEADERS
        return None

    def _ragged(self, width: int, line: int, last: bool) -> InputError:
        if last and width < len(self.names):
            advice = "The file looks truncated: download or copy it again, or remove that line."
        else:
            advice = (
                f"Mend that row, or check that this is a table separated by {self.separator!r} "
                "(see --separator)."
            )
        return InputError(
            f"{self.source}, line {line}: the row has {width:,} cells, but the table has "
            f"{len(self.names):,} columns. {advice}"
        )
