"""Every kind of source as a series of blocks. A file's content tells its format."""

import codecs
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any
from xml.etree import ElementTree

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from metaopt.core.errors import InputError
from metaopt.data import limits
from metaopt.data.blocks import Block, Reading
from metaopt.data.delimited import read_delimited
from metaopt.data.files import File, check_archive
from metaopt.data.known import recognise
from metaopt.data.layout import HEAD_ROWS, find_header
from metaopt.data.names import column_names

Source = File | pd.DataFrame
FRAME = "The table"  # what messages call a DataFrame
BLOCK_ROWS = 2**15
_HEAD_BYTES = 2**16
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_CAPTURE = "a packet capture. Turn it into flows first, with Zeek or CICFlowMeter"
_OTHER_FILES = {
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n"): _CAPTURE,
    (b"\x0c\xa5",): "an nfcapd file. Export it with: nfdump -r FILE -o csv",
    (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd"): (
        "an archive other than gzip or zip. Unpack it first"
    ),
    (b"%PDF",): "a PDF document, not a table",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data. Fetch it with: git lfs pull",
    (b"<!doctype html", b"<!DOCTYPE html", b"<!DOCTYPE HTML", b"<html", b"<HTML"): (
        "a web page (HTML), not a table. Download the raw file instead"
    ),
}


def read_blocks(source: Source, reading: Reading) -> Iterator[Block]:
    """The data rows of a source. It is an error to have none."""
    found = False
    blocks = _file(source, reading) if isinstance(source, File) else _frame(source, reading)
    for block in blocks:
        limits.check_columns(block.source, len(block.columns))
        if len(block := block.data_rows(reading.notes)):
            found = True
            yield block
    if not found:
        name = source.name if isinstance(source, File) else FRAME
        raise InputError(f"{name} has no data rows: it is empty, or holds only a header.")


def _file(file: File, reading: Reading) -> Iterator[Block]:
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    for marks, what in _OTHER_FILES.items():
        if head.startswith(marks) or head.lstrip().startswith(marks):
            raise InputError(f"{file.name} is {what}.")
    with file.open() as stream:
        if head.startswith(b"PAR1"):
            yield from _parquet(file.name, _seekable(stream), reading)
        elif head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield _workbook(file.name, _seekable(stream), reading)
        else:
            encoding = _encoding(file.name, head, reading.encoding)
            with io.TextIOWrapper(stream, encoding, errors="replace") as text:
                yield from _text(file.name, head.decode(encoding, "replace"), text, reading)


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(stream.read())


def _encoding(name: str, head: bytes, given: str | None) -> str:
    if given is None:
        # A table has too few words to tell code pages by language, so the choice is kept small.
        choices = _WIDE if head.count(0) > len(head) / 8 else _NARROW
        whole = head if len(head) < _HEAD_BYTES else head.rstrip(bytes(range(128, 256)))
        fits = charset_normalizer.from_bytes(
            whole, cp_isolation=choices, threshold=10, preemptive_behaviour=False
        )
        if not fits:
            raise _binary(name)
        is_utf8 = any("utf_8" in each.could_be_from_charset for each in fits)
        given = "utf_8" if is_utf8 else fits[0].encoding
    try:
        " ".encode(given)
    except LookupError as error:
        raise InputError(f"Unknown --encoding {given!r}. Try utf-8, utf-16 or cp1252.") from error
    return "utf-8-sig" if codecs.lookup(given).name == "utf-8" else given


def _binary(name: str) -> InputError:
    return InputError(
        f"{name} is a binary file, not a table in a format that metaopt reads (CSV, TSV, JSON "
        "lines, ARFF, Parquet, xlsx). If it is text, name its --encoding."
    )


def _text(name: str, head: str, text: io.TextIOWrapper, reading: Reading) -> Iterator[Block]:
    head = head.lstrip("\ufeff").lstrip()
    if not head:
        raise InputError(f"{name} is empty.")
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", head)) > 2 + len(head) / 50:
        raise _binary(name)
    if re.search(r"^\s*@relation\b", head, re.IGNORECASE | re.MULTILINE):
        return _arff(name, text)
    if re.match(r"\[?\s*\{", head):
        return _records(name, _json_records(name, text, whole=head.startswith("[")))
    if re.match(r"<\?xml|<dataroot", head):
        return _records(name, _xml_records(name, text))
    if text.encoding == "utf-8-sig":
        return read_delimited(name, text.buffer.read, reading)
    return read_delimited(name, lambda size: text.read(size).encode(), reading)


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    items = iter(items)
    while batch := list(islice(items, BLOCK_ROWS)):
        yield batch


def _cell_text(value: object) -> str | None:
    if isinstance(value, list):
        return ",".join(map(str, value)) or None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value)


def _as_text(values: Iterable[object]) -> pa.Array:
    return pa.array([_cell_text(value) for value in values], pa.string())


def _plain(cells: pa.Array) -> pa.Array:
    """Any Arrow array as one of numbers, of text, or of categories that are text."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return cells
    if pa.types.is_dictionary(kind):
        return _as_text(cells.dictionary.to_pylist()).take(cells.indices).dictionary_encode()
    if pa.types.is_duration(kind):
        return pa.array(cells.to_pandas().dt.total_seconds())
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return _as_text(cells.to_pylist())
    return cells.cast(pa.string())


def _frame(frame: pd.DataFrame, reading: Reading) -> Iterator[Block]:
    def cells(series: pd.Series) -> pa.Array:
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        if series.dtype == object or series.dtype.kind == "c":
            return _as_text(series.astype(object).where(series.notna(), None))
        array = pa.array(series)
        return _plain(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)

    names = column_names(frame.columns)
    for start in range(0, len(frame), 8 * BLOCK_ROWS):
        rows = frame.iloc[start : start + 8 * BLOCK_ROWS]
        columns = dict(zip(names, (cells(series) for _, series in rows.items()), strict=True))
        yield Block(FRAME, columns, decimal=reading.decimal)


def _parquet(name: str, stream: IO[bytes], reading: Reading) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
        names = column_names(file.schema_arrow.names)
        size = 8 * file.metadata.num_rows * len(names)
        limits.check_unpacked(name, size, size)
        for batch in file.iter_batches(BLOCK_ROWS, use_threads=False):
            columns = dict(zip(names, map(_plain, batch.columns), strict=True))
            yield Block(name, columns, decimal=reading.decimal)
    except pa.ArrowException as error:
        raise InputError(f"{name} is a truncated or damaged Parquet file: {error}") from error


def _workbook(name: str, stream: IO[bytes], reading: Reading) -> Block:
    """The sheet with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(stream):
        check_archive(name, zipfile.ZipFile(stream))
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream, load_merged_cells=False)
        sheets = [book.get_sheet_by_name(title) for title in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}.") from error
    sheet = max(sheets, key=lambda each: each.height * each.width)
    if sheet.start is None:
        raise InputError(f"{name} is empty.")
    reading.notes[f"Sheets not read, being smaller than {sheet.name!r}"] += len(sheets) - 1
    rows = [[_cell_text(value) or "" for value in row] for row in sheet.to_python()]
    names, start = find_header(name, rows[:HEAD_ROWS], reading.notes)
    lines = np.arange(start, len(rows)) + sheet.start[0] + 1
    return Block(name, _by_column(names, rows[start:]), lines, reading.decimal)


def _by_column(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, pa.Array]:
    return {name: _as_text(row[at] for row in rows) for at, name in enumerate(names)}


def _arff(name: str, text: IO[str]) -> Iterator[Block]:
    import arff

    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        for line in text:
            line_number += 1
            yield _arff_declaration(line) if line.lstrip().startswith("@") else line

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        names = column_names(title for title, _ in content["attributes"])
        for batch in _batches((line_number, row) for row in content["data"]):
            columns = _by_column(names, [row for _, row in batch])
            for title, (_, kind) in zip(names, content["attributes"], strict=True):
                if isinstance(kind, list) and not set(kind) <= {"0", "1"}:
                    columns[title] = columns[title].dictionary_encode()
            yield Block(name, columns, np.array([line for line, _ in batch]), ".")
    except arff.ArffException as error:
        error.line = line_number
        raise InputError(f"{name} is truncated or is not valid ARFF. {str(error)[:200]}") from error


def _arff_declaration(line: str) -> str:
    """A header line as liac-arff should see it."""
    # It takes a tab, or a space after a quoted value, for part of the attribute's name.
    line = re.sub(r"\s+(?=[,}])", "", line.strip().replace("\t", " "))
    # Numbers and dates are read as text, so that every format reports a bad cell alike.
    typed = r"""(?i)^(@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)(numeric|real|integer|date)\b.*"""
    return re.sub(typed, r"\1string", line)


def _json_records(name: str, text: IO[str], whole: bool) -> Iterator[dict[str, object]]:
    number = 0
    try:
        for number, line in enumerate([text.read()] if whole else text):  # noqa: B007
            parsed = json.loads(line) if line.strip() else []
            for record in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(record, dict):
                    raise json.JSONDecodeError("Expecting an object", line, 0)
                yield record
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {number + (error.lineno if whole else 1)}: not a whole JSON record "
            f"({error.msg}). The file is truncated, or does not hold one record a line."
        ) from error


def _xml_records(name: str, text: IO[str]) -> Iterator[dict[str, object]]:
    """Each child of the root is a row, and its own children are the cells."""
    depth = 0
    try:
        events = ElementTree.iterparse(text, ("start", "end"))
        _, root = next(events)
        for event, element in events:
            depth += 1 if event == "start" else -1
            if event == "end" and depth == 0:
                yield {cell.tag: cell.text for cell in element}
                root.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is truncated or is not valid XML: {error}.") from error


def _records(name: str, records: Iterable[dict[str, object]]) -> Iterator[Block]:
    """Rows that name their own cells, and may leave some out."""
    fields: dict[str, None] = {}
    for batch in _batches(records):
        for record in batch:
            if not record.keys() <= fields.keys():
                fields |= dict.fromkeys(record)
                limits.check_columns(name, len(fields))
        known = recognise(list(fields))
        usual = [each for each in known.columns if each in fields or each in known.optional]
        fields = dict.fromkeys(usual if known.optional else ()) | fields
        cells = [_as_text(record.get(field) for record in batch) for field in fields]
        yield Block(name, dict(zip(column_names(fields), cells, strict=True)), decimal=".")
