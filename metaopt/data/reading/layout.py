"""Where the table is among a file's first lines: its header, its separator, its numbers."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from metaopt.core.errors import InputError
from metaopt.data.known import UNKNOWN, published_header, recognise
from metaopt.data.names import column_names, key
from metaopt.data.reading import limits
from metaopt.data.reading.blocks import ReadOptions
from metaopt.data.reading.numbers import decimal_mark, is_number

HEAD_ROWS = 200
# The comma comes last and so loses ties, since it is also a decimal mark.
_SEPARATORS = "\t;|,"
# IoT-23 adds its labels to a Zeek log after three spaces, and its copies as CSV keep them.
_IOT_23 = re.compile(rb"#fields\t.*   |tunnel_parents   label")
_PADDING = b" " * 1000  # for a row whose last cells are empty
Rewrite = Callable[[bytes], bytes]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    start: int  # lines above the data
    separator: str
    decimal: str | None
    numeric: frozenset[str]  # columns that start with a number, and are parsed as such
    zeek: bool
    rewrite: Rewrite  # gives lines in which only the separator parts the cells


def find_layout(source: str, head: list[bytes], reading: ReadOptions) -> Layout:
    """The layout of a delimited file that starts with these lines."""
    head[0] = head[0].removeprefix(codecs.BOM_UTF8)
    # Of a wide table, fewer lines are looked at: about 64 KiB.
    head = head[: max(12, min(HEAD_ROWS, 2**16 // (1 + max(map(len, head[:10])))))]
    # Zeek names its columns on this line.
    fields = next((at for at, line in enumerate(head) if line.startswith(b"#fields\t")), None)
    separator, rewrite = _find_separator(
        head[fields:], "\t" if fields is not None else reading.separator
    )
    if fields is None:
        rows, ends = _split(list(map(rewrite, head)), separator)
        names, above = find_header(source, rows, reading)
        rows, start = rows[above:], ends[above]
    else:
        rows = [rewrite(line).decode(errors="replace").split("\t") for line in head[fields:]]
        above = 1 + any(row[0] == "#types" for row in rows[1:2])
        names, rows, start = column_names(rows[0][1:]), rows[above:], fields + above
    decimal = reading.decimal or decimal_mark([cell for row in rows for cell in row])
    first = next((row for row in rows if len(row) == len(names)), [])
    known = recognise(names, first)
    numeric = frozenset(
        name
        for name, cell in zip(names, first, strict=False)
        if is_number(cell.strip()) and not reading.verbatim(name, known)
    )
    return Layout(names, start, separator, decimal, numeric, fields is not None, rewrite)


def _find_separator(lines: list[bytes], given: str | None) -> tuple[str, Rewrite]:
    """The separator, and how to rewrite lines for it."""
    # csv.Sniffer gives up on a short table with a title, and is misled by lists in cells.
    choices = _given_separator(given) if given else _SEPARATORS
    counts = {each: _even_rows(lines, each) for each in choices}
    separator = max(counts, key=counts.__getitem__)
    even = counts[separator]
    if separator == " " or not given:
        if even < len(lines) / 2 and (row := _fixed_widths(lines)):
            return "\t", partial(_cut, row)
        # Any text has spaces, so they must do much better than the other separators.
        needed = even + {" ": 0, "\t": 3}.get(separator, even + 1)
        if _even_rows(list(map(_single_spaces, lines)), " ") >= max(2, needed, len(lines) / 2):
            return " ", _single_spaces
    if _IOT_23.search(lines[0]):
        return separator, lambda chunk: chunk.replace(b"   ", separator.encode())
    return separator, partial(_unpadded_quotes, separator.encode())


def _unpadded_quotes(separator: bytes, chunk: bytes) -> bytes:
    """Arrow takes a quotation mark as one only at the very start of a cell."""
    if b'"' not in chunk or b' "' not in chunk:  # the search for one byte is much the faster
        return chunk
    return re.sub(re.escape(separator) + b' +"', lambda _: separator + b'"', chunk)


def _single_spaces(chunk: bytes) -> bytes:
    return b"\n".join(b" ".join(line.split()) for line in chunk.splitlines()) + b"\n"


def _fixed_widths(lines: list[bytes]) -> re.Pattern[bytes] | None:
    """A pattern of cells that end where the header's words do, if spaces cannot part them."""
    names, counts = list(re.finditer(rb"\S+", lines[0])), {len(each.split()) for each in lines[1:]}
    if not 2 < len(names) < 500 or any(counts <= {0, len(names) + extra} for extra in (0, 1)):
        return None
    pattern, start = b"", 0
    for name in names[:-1]:
        # Argus puts a full stop between an address and its port.
        gap = b"[ .]" if name[0].endswith(b"Addr") else b" "
        pattern, start = pattern + b"(.{%d})%s" % (name.end() - start, gap), name.end() + 1
    row = re.compile(pattern + b"(.*)")
    return row if all(row.match(each.rstrip() + _PADDING) for each in lines) else None


def _cut(row: re.Pattern[bytes], chunk: bytes) -> bytes:
    """The cells between tabs. A line that does not fit stays, to be skipped or refused."""
    found = ((line, row.match(line + _PADDING)) for line in chunk.splitlines())
    cut = (b"\t".join(map(bytes.strip, cells.groups())) if cells else line for line, cells in found)
    return b"\n".join(cut) + b"\n"


def _given_separator(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"--separator is one ASCII character or 'tab', not {separator!r}.")
    return separator


def _split(lines: list[bytes], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line at which each starts, followed by the number of lines."""
    texts = (line.decode(errors="replace") for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=separator != " ")
    found = [(row, reader.line_num) for row in reader]
    return [row for row, _ in found], [0, *(end for _, end in found)]


def _even_rows(lines: list[bytes], separator: str) -> int:
    """How many rows this separator splits into the same number of cells."""
    return _usual_width(_split(lines, separator)[0])[0]


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def find_header(
    source: str, rows: Sequence[Sequence[str]], reading: ReadOptions
) -> tuple[list[str], int]:
    """The column names, and how many of a file's first rows come before its data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    limits.check_columns(source, max(map(len, rows)))
    used = max(sum(map(bool, row)) for row in rows)
    first_data = _first_data_row(rows)
    above = [_header_rank(row, used) for row in rows[: 10 if first_data is None else first_data]]
    at = above.index(max(above)) if above else 0
    # A row of words is data rather than a header if each cell recurs in its column.
    recurs = (cell in cells for cell, cells in _columns(rows[at], rows[at + 1 :]))
    if above and above[at][0] and (_names_label(rows[at]) or not all(recurs)):
        header, start = _fitted_header(rows[at:], _usual_width(rows)[1]), at + 1
    else:
        full = rows[first_data or 0]
        # A title may be padded to the table's width.
        wide = (n for n, row in enumerate(rows) if len(row) == len(full) and any(row[1:]))
        at = start = next(wide, first_data or 0)
        header = _supplied_header(full, reading)
    reading.notes["Lines above the table skipped"] += at
    return column_names(header), start


def _fitted_header(rows: Sequence[Sequence[str]], width: int) -> list[str]:
    """The first of the rows, with a name for each of the `width` cells of the others."""
    header = [rows[0][0].removeprefix("# "), *rows[0][1:]]
    # A separator at the end of only the header, or of only the rows, adds no column.
    if not any(any(row[min(width, len(header)) :]) for row in rows[:3]):
        return [*header, *[""] * width][:width]
    if len(header) == width - 1 and _are_row_names([row[0] for row in rows[1:] if row]):
        return ["row names", *header]
    return header


def _supplied_header(row: Sequence[str], reading: ReadOptions) -> list[str]:
    """Names for a file without any, from a data row: a known data set's, or else x0, x1, …"""
    cells = row[:-1] if len(row) > 1 and not row[-1] else row
    text = "" if reading.known is UNKNOWN else ",".join(c.replace(",", ".") for c in cells)
    header = published_header([not is_number(cell) for cell in cells], text)
    if not header:
        header = [f"x{position}" for position in range(len(cells))]
        reading.notes["Files without a header, whose columns are named x0, x1 and so on"] += 1
    return [*header, *[""] * (len(row) - len(header))]


def _are_row_names(cells: list[str]) -> bool:
    """R writes no heading above them. They differ, and unlike measurements are no fractions."""
    return len(set(cells)) == len(cells) and all(c.isdigit() or not is_number(c) for c in cells)


def _header_rank(row: list[str], used: int) -> tuple[bool, bool, bool, int]:
    """A sort key for rows that may be the header. Its first item is whether this one can be."""
    # Titles, group names and units all have fewer distinct cells than the header has.
    possible = sum(map(bool, row)) > used / 2
    return possible, _names_label(row), not "".join(row).startswith("#"), len(set(row) - {""})


def _names_label(row: list[str]) -> bool:
    return any(key(cell) in ("label", "class", "target") for cell in row)


def _first_data_row(rows: list[list[str]]) -> int | None:
    """The first row with about as many numbers as the later rows, unless those have none."""
    # The left part tells as much as the whole of a very wide table.
    counts = [sum(map(is_number, row[:100])) for row in rows[:100]]
    later = sorted(count for count in counts if count)
    if not later or len(later) < sum(map(any, rows[:100])) / 10:
        return None
    usual = later[len(later) // 2]
    for at, row in enumerate(rows[:100]):
        if counts[at] >= usual / 2 and len(row) > 1 and not _is_header(row, rows[at + 1 :]):
            below = max(sum(map(bool, other)) for other in rows[at:])
            if sum(map(bool, row)) > below / 2:
                return at
    return None


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of numbers is a header, such as 0, 1, 2 or 400, 410, 420, kind."""
    numbers = [cell for cell in row if is_number(cell)]
    if _names_label(row) or (len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))):
        return True
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(numbers)}
    if len(steps) > 1 or min(steps) <= 0:
        return False
    texts = [cells for cell, cells in _columns(row, below) if not is_number(cell)]
    recurring = any(cell in cells for cell, cells in _columns(row, below))
    return not recurring and any(len(cells) < len(below) / 4 for cells in texts)


def _columns(row: list[str], below: list[list[str]]) -> Iterator[tuple[str, set[str]]]:
    """Each cell with the values under it, leaving out repeats of the whole row."""
    others = [each for each in below if len(each) == len(row) and each[1:] != row[1:]]
    return ((cell, {each[at] for each in others}) for at, cell in enumerate(row))
