"""Formats other than delimited text: frames, Parquet, workbooks, ARFF, JSON and XML."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from types import NoneType, SimpleNamespace
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa

from metaopt.core.errors import InputError
from metaopt.data.known import UNKNOWN, recognise
from metaopt.data.names import column_names, listing
from metaopt.data.reading import limits
from metaopt.data.reading.blocks import NOT_DATA, NOT_FLOWS, Block, ReadOptions
from metaopt.data.reading.files import check_archive
from metaopt.data.reading.layout import HEAD_ROWS, find_header

FRAME = "The table"  # what messages call a DataFrame
BLOCK_ROWS = 2**15
_ARFF_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.]+([eE][-+]?\d+)?\s*\}\s*$")
# XML allows no control characters, written out or by number, but payloads hold them.
_NOT_XML = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(0*([0-8]|1[124-9]|2\d|3[01])|x0*([0-8bcef]|1[\da-f]));", re.I
)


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


def read_frame(frame: pd.DataFrame) -> Iterator[Block]:
    def cells(series: pd.Series) -> pa.Array:
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        if series.dtype == object or series.dtype.kind == "c":
            return _as_text(series.astype(object).where(series.notna(), None))
        array = pa.array(series)
        return _plain(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)

    frame = frame.set_axis(column_names(frame.columns), axis=1)
    for start in range(0, len(frame), 8 * BLOCK_ROWS):
        rows = frame.iloc[start : start + 8 * BLOCK_ROWS]
        columns = {name: cells(series) for name, series in rows.items()}
        yield Block(FRAME, columns, positions=start + np.arange(len(rows)))


def read_parquet(name: str, stream: IO[bytes]) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
        names = column_names(file.schema_arrow.names)
        limits.check_unpacked(name, 8 * file.metadata.num_rows * len(names))
        for batch in file.iter_batches(BLOCK_ROWS, use_threads=False):
            batch.validate(full=True)
            yield Block(name, dict(zip(names, map(_plain, batch.columns), strict=True)))
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{name} is a truncated or damaged Parquet file: {error}") from error


def read_workbook(name: str, stream: IO[bytes], reading: ReadOptions) -> Block:
    """The sheet with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(stream):
        check_archive(name, zipfile.ZipFile(stream))
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheets = [
            book.get_sheet_by_name(title, load_merged_cells=False) for title in book.sheet_names
        ]
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}.") from error
    sheet = max(sheets, key=lambda each: each.height * each.width, default=None)
    if sheet is None or sheet.start is None:
        raise InputError(f"{name} is empty.")
    reading.notes[f"Sheets not read, being smaller than {sheet.name!r}"] += len(sheets) - 1
    rows = [[_cell_text(value) or "" for value in row] for row in sheet.to_python()]
    names, start = find_header(name, rows[:HEAD_ROWS], reading)
    lines = np.arange(start, len(rows)) + sheet.start[0] + 1
    return Block(name, _by_column(names, rows[start:]), lines)


def _by_column(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, pa.Array]:
    return {name: _as_text(row[at] for row in rows) for at, name in enumerate(names)}


def read_arff(name: str, text: IO[str], reading: ReadOptions) -> Iterator[Block]:
    import arff

    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        for line in text:
            line_number += 1
            if line.lstrip().startswith("@"):
                line = _arff_declaration(line)
            elif "}" in line and (weight := _ARFF_WEIGHT.search(line)):
                line = line[: weight.start()]
                reading.notes["Weights of rows ignored"] += 1
            yield line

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
    except ValueError as error:  # liac-arff's, for a declaration that stops short
        raise InputError(f"{name}, line {line_number}, is not valid ARFF.") from error


def _arff_declaration(line: str) -> str:
    """A header line as liac-arff should see it."""
    # It takes a tab, or a space after a quoted value, for part of the attribute's name.
    line = re.sub(r"\s+(?=[,}])", "", line.strip().replace("\t", " "))
    # Numbers and dates are read as text, so that every format reports a bad cell alike.
    typed = r"""(?i)^(@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)(numeric|real|integer|date)\b.*"""
    return re.sub(typed, r"\1string", line)


def json_records(
    name: str, text: IO[str], whole: bool, reading: ReadOptions
) -> Iterator[dict[str, object]]:
    number = 0
    try:
        for number, line in enumerate([text.read()] if whole else text):  # noqa: B007
            if line.startswith(("#", "//", "```")):
                reading.notes[NOT_DATA] += 1
                continue
            parsed = json.loads(line) if line.strip() else []
            for record in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(record, dict):
                    raise json.JSONDecodeError("Expecting an object", line, 0)
                yield _flat(record) if dict in map(type, record.values()) else record
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {number + (error.lineno if whole else 1)}: not a whole JSON record "
            f"({error.msg}). The file is truncated, or does not hold one record a line."
        ) from error
    except RecursionError:
        raise InputError(f"{name}, line {number + 1}: the record is nested too deeply.") from None


def _flat(record: dict[str, object]) -> dict[str, object]:
    """`{"flow": {"bytes": 3}}` as `{"flow.bytes": 3}`."""
    flat: dict[str, object] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": cell for inner, cell in _flat(value).items()}
        else:
            flat[name] = value
    return flat


def xml_records(name: str, text: IO[str]) -> Iterator[dict[str, object]]:
    """Each child of the root is a row, and its own children are the cells."""
    depth = 0
    try:
        # Whole lines are read, so that no character's number is cut in two.
        cleaned = SimpleNamespace(read=lambda size: _NOT_XML.sub("", "".join(text.readlines(size))))
        events = ElementTree.iterparse(cleaned, ("start", "end"))
        _, root = next(events)
        for event, element in events:
            depth += 1 if event == "start" else -1
            if event == "end" and depth == 0:
                yield {cell.tag: cell.text for cell in element}
                root.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is truncated or is not valid XML: {error}.") from error


def read_records(
    name: str, records: Iterable[dict[str, object]], reading: ReadOptions, typed: bool
) -> Iterator[Block]:
    """Rows that name their own cells, and may leave some out. In `typed` ones, text is quoted."""
    fields: dict[str, None] = {}
    known, others = UNKNOWN, 0
    for batch in _batches(records):
        if not known.name:
            known = recognise(list({field for record in batch for field in record}))
        for field, value in known.records.items():
            others += len(batch)
            batch = [record for record in batch if record.get(field) == value]
            others -= len(batch)
        for record in batch:
            if not record.keys() <= fields.keys():
                fields |= dict.fromkeys(record)
                limits.check_columns(name, len(fields))
        usual = [each for each in known.columns if each in fields or each in known.optional]
        fields = dict.fromkeys(usual if known.optional else ()) | fields
        columns, quoted = {}, set()
        for field, title in zip(fields, column_names(fields), strict=True):
            values = [record.get(field) for record in batch]
            columns[title] = _as_text(values)
            if typed and set(map(type, values)) - {NoneType} == {str}:
                quoted.add(title)
                if known.records:
                    columns[title] = columns[title].dictionary_encode()
        yield Block(name, columns, decimal=".", quoted=quoted)
    if others and not fields:
        raise InputError(f"{name} has {others:,} events, but no flows. Have the tool log those.")
    reading.notes[NOT_FLOWS] += others


def read_matlab(name: str, stream: IO[bytes]) -> Iterator[Block]:
    """The matrix X and the labels Y, as feature-selection benchmarks store them."""
    import scipy.io

    try:
        found = {title.lower(): each for title, each in scipy.io.loadmat(stream).items()}
    except NotImplementedError:
        raise InputError(f"{name} is in MATLAB's format 7.3. Save it with -v7.") from None
    except Exception as error:  # SciPy's parser raises many kinds
        raise InputError(f"{name} is a truncated or damaged MATLAB file: {error}") from error
    X, y = found.get("x", found.get("fea")), found.get("y", found.get("gnd"))
    if X is None or y is None or X.ndim != 2 or X.dtype.kind not in "biuf" or y.size not in X.shape:
        held = listing(title for title in found if not title.startswith("__"))
        raise InputError(
            f"{name} must hold a matrix X, and Y with a label for each row. It holds {held}."
        )
    # A cell array wraps each label in an array of its own.
    cells = np.ravel(y.toarray() if hasattr(y, "toarray") else y).tolist()
    labels = [next(iter(np.ravel(each).tolist()), None) for each in cells]
    return _matrix_blocks(name, X if X.shape[0] == len(labels) else X.T, labels, "Y")


def read_libsvm(name: str, text: IO[str]) -> Iterator[Block]:
    """Rows such as `+1 3:0.5 7:2`, whose features are then called x3 and x7."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(text.read().encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} is truncated or is not valid libsvm: {error}") from error
    first = int(X.indices.all())
    blocks = _matrix_blocks(name, X[:, first:], y.tolist(), "label", first)
    return (replace(block, sparse=True) for block in blocks)


def _matrix_blocks(name: str, X: Any, y: list[Any], label: str, first: int = 0) -> Iterator[Block]:
    limits.check_columns(name, X.shape[1])
    limits.check_unpacked(name, 8 * X.shape[0] * X.shape[1])
    for start in range(0, len(y), BLOCK_ROWS):
        rows = X[start : start + BLOCK_ROWS]
        values = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, float)
        columns = {f"x{at}": pa.array(cells) for at, cells in enumerate(values.T, first)}
        yield Block(name, columns | {label: _as_text(y[start : start + BLOCK_ROWS])})
