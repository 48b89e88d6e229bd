"""Writes tables as CSV files that a spreadsheet can open safely."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from metaopt.core import InputError
from metaopt.core.files import replacing
from metaopt.data import Dataset
from metaopt.data.reading.numbers import matches
from metaopt.data.reading.sources import as_list

# A spreadsheet runs a cell that starts like this, unless it is a plain number or a lone dash.
_FORMULA = r"^[\s\v\pZ]*[=+\-@]"
_HARMLESS = r"^\s*(?:-+|[+-]?[\d.,]+(?:[eE][+-]?\d+)?)\s*$"
_NOT_CSV = (".parquet", ".feather", ".xlsx", ".xls", ".json", ".jsonl", ".arff", ".gz", ".zip")


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """A table for CSV, with an apostrophe before each name or text cell that would be run."""
    table = table.copy(deep=False)
    for position, (_, cells) in enumerate(table.items()):
        if cells.dtype.kind not in "biufM":
            table.isetitem(position, _escaped(cells).array)
    return table.set_axis(_escaped(table.columns.to_series()).to_list(), axis="columns")


def _escaped(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    # pandas would run these patterns in Python, a cell at a time.
    runs = matches(pa.array(text), _FORMULA)
    runs[runs] = ~matches(pa.array(text[runs]), _HARMLESS)
    return text.mask(runs, "'" + text) if runs.any() else text


def write_rows(rows: pd.DataFrame, file: IO[bytes], header: bool) -> None:
    rows = inert(rows)
    table = pa.table([pa.array(cells) for _, cells in rows.items()], list(rows.columns))
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=header))


def check_target(path: str | Path, sources: Any) -> None:
    """Refuse to write over an input, in a folder that is read, or under another format's name."""
    target = Path(path).resolve()
    for source in as_list(sources):
        read = (
            Path(source).expanduser().resolve() if isinstance(source, str | os.PathLike) else None
        )
        if read in (target, *target.parents) and not target.is_dir():
            place = (
                "is one of the inputs" if read == target else f"is in {source}, which is read whole"
            )
            raise InputError(f"{path} {place}. Write somewhere else.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name the CSV file to write.")
    if Path(path).suffix.lower() in _NOT_CSV:
        raise InputError(f"The rows are written as CSV, so {path} needs a name that ends in .csv.")


@contextmanager
def open_target(path: str | Path) -> Iterator[IO[bytes]]:
    """A file is replaced only once it is whole; a pipe or a device is written as it comes."""
    path = Path(path).resolve()
    place = nullcontext(path) if path.exists() and not path.is_file() else replacing(path)
    with place as target, target.open("wb") as file:
        yield file


def write_reduced(data: Dataset, features: Sequence[str], path: str | Path) -> None:
    """Every row, with only the chosen columns and its label."""
    labels = pd.Series(data.labels) if data.attack_types is None else data.attack_types
    rows = pd.concat([data.X[list(features)], labels.rename("label")], axis="columns")
    with open_target(path) as file:
        write_rows(rows, file, header=True)
