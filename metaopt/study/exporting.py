"""Writes rows of flows as CSV: scored ones, and data reduced to the chosen columns."""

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
from metaopt.data.sources import as_list
from metaopt.study.spreadsheets import inert


def write_rows(rows: pd.DataFrame, file: IO[bytes], header: bool) -> None:
    rows = inert(rows)
    table = pa.table([pa.array(cells) for _, cells in rows.items()], list(rows.columns))
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=header))


def check_target(path: str | Path, sources: Any) -> None:
    """Refuse to write over a file that is being read."""
    for source in as_list(sources):
        if isinstance(source, str | os.PathLike) and Path(source).resolve() == Path(path).resolve():
            raise InputError(f"{path} is one of the inputs. Write to another file.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name the CSV file to write.")


@contextmanager
def open_target(path: str | Path) -> Iterator[IO[bytes]]:
    """A file is replaced only once it is whole; a pipe or a device is written as it comes."""
    path = Path(path).resolve()
    place = nullcontext(path) if path.exists() and not path.is_file() else replacing(path)
    with place as target, target.open("wb") as file:
        yield file


def write_reduced(data: Dataset, features: Sequence[str], path: str | Path) -> None:
    """Every row, with only the chosen columns and its label."""
    labels = data.attack_types
    if labels is None:
        labels = pd.Series(pd.Categorical.from_codes(data.y, data.classes))
    rows = pd.concat([data.X[list(features)], labels.rename("label")], axis="columns")
    with open_target(path) as file:
        write_rows(rows, file, header=True)
