"""Whatever a user gives as data, turned into files and frames."""

import difflib
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.frames import is_table, named_frame, to_pandas
from metaopt.data.known import KNOWN, UNKNOWN, KnownDataset
from metaopt.data.names import key, listing
from metaopt.data.reading.downloads import files_in, published_files
from metaopt.data.reading.files import find_files
from metaopt.data.reading.formats import Source

SYNTHETIC = KnownDataset("synthetic")


def as_list(given: Any) -> list[Any]:
    """None, one thing or several, as a list."""
    if given is None:
        return []
    single = _is_path(given) or is_table(given) or not np.iterable(given)
    return [given] if single else list(given)


def named_set(source: Any) -> tuple[KnownDataset | None, Path]:
    """The data set that a source names, and the first folder to look for its files in.

    A folder of that name with other files is a folder. One with the publisher's files is the data
    set, lest its test file be read as training rows.
    """
    given = _each_source(source)
    name = os.fspath(given[0]) if len(given) == 1 and _is_path(given[0]) else ""
    path = Path(name)
    if name == SYNTHETIC.name and not path.is_file():
        return SYNTHETIC, path
    known = next((each for each in KNOWN.values() if key(path.name) == key(each.name)), None)
    if known and path.is_dir():
        return known if any(files_in(path, each) for each in known.train) else None, path
    if not known or path.name != name or path.is_file():
        return None, path
    if not known.train:
        raise InputError(f"{name} cannot be loaded by name. Give the path of your file.")
    return known, Path(known.name)


def _each_source(source: Any) -> list[Any]:
    """Unlike `as_list`, this takes a matrix for one source."""
    return list(source) if isinstance(source, list | tuple) else [source]


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_arrays(source: Any) -> bool:
    """Whether the source is `(X, y)`."""
    is_pair = isinstance(source, tuple) and len(source) == 2 and not _is_path(source[0])
    return is_pair and not (is_table(source[1]) and len(source[1].columns) > 1)


def joined_arrays(X: Any, y: Any) -> tuple[pd.DataFrame, str]:
    """One frame of features and labels, paired by position, and the name of its label."""
    frame, labels = _as_frame(X), np.asarray(y)
    if labels.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(f"X has {len(frame):,} rows, but y has the shape {labels.shape}.")
    name = "label"
    while key(name) in (key(str(each)) for each in frame.columns):
        name += " given"
    labels = pd.Series(labels.ravel(), name=name)
    return pd.concat([frame.reset_index(drop=True), labels], axis=1), name


def _as_frame(X: Any) -> pd.DataFrame:
    if np.ndim(X := to_pandas(X)) != 2:
        raise InputError(
            "Data is a path, a name, a DataFrame, or (X, y) with a row of X for each flow; "
            f"this is a {type(X).__name__} of shape {np.shape(X)}."
        )
    return X if isinstance(X, pd.DataFrame) else named_frame(X)


def find_sources(source: Any, notes: Counter[str]) -> list[Source]:
    """The files and frames of one path, frame or matrix, or of several."""
    found: list[Source] = []
    for each in _each_source(source):
        if not _is_path(each):
            found.append(_as_frame(each))
        elif os.fspath(each) and os.path.lexists(Path(each).expanduser()):
            found += find_files([each], notes)
        elif len(parts := Path(each).parts) == 2 and KNOWN.get(parts[0], UNKNOWN).train:
            # One of a known data set's files, such as nsl-kdd/KDDTest-21.txt.
            found += find_files(published_files(KNOWN[parts[0]], [parts[1]]), notes)
        else:
            raise _not_found(os.fspath(each))
    if not found:
        raise InputError("No data was given. Name a file, a folder or a known data set.")
    return found


def _not_found(name: str) -> InputError:
    if "://" in name:
        return InputError(f"{name} is an address, not a file. Download it first.")
    path = Path(name).expanduser()
    beside = [each.name for each in path.parent.glob("*")] if path.name else []
    names = [*KNOWN, SYNTHETIC.name] if path.name == name else []
    if name in names:
        files = KNOWN.get(name, UNKNOWN).test
        example = f", or one of its own, such as {name}/{files[0]}" if files else ""
        return InputError(f"{name} names a whole data set. Here, give the path of a file{example}.")
    nearest = difflib.get_close_matches(path.name, [*beside, *names], n=3)
    hint = f" Did you mean {listing(nearest)}?" if nearest else ""
    also = ", nor is it a known data set" if names and not path.suffix else ""
    return InputError(f"The file {name!r} does not exist{also}.{hint}")
