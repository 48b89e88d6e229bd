"""Reads the table of what each feature costs."""

from pathlib import Path

import numpy as np

from metaopt.core import InputError
from metaopt.data.names import key
from metaopt.data.reading.blocks import ReadOptions
from metaopt.data.reading.files import find_files
from metaopt.data.reading.numbers import is_number
from metaopt.data.reading.raw_table import RawTable


def read_costs(path: str | Path) -> dict[str, float]:
    """A table with a header and columns for a feature's name and its cost, among any others."""
    if not Path(path).expanduser().is_file():
        raise InputError(f"{str(path)!r} is not a file. --costs takes a CSV of feature,cost rows.")
    reading = ReadOptions(verbatim=lambda *_: False)
    table = RawTable(reading).read(find_files([path], reading.notes))
    filled = [name for name, column in table.columns.items() if not column.is_blank()]
    numbers = [name for name in filled if not table.columns[name].is_text]
    priced = table.find(["cost"]) or [name for name in filled if "cost" in key(name)] or numbers
    others = [name for name in filled if name not in priced]
    texts = sorted((n for n in others if n not in numbers), key=lambda n: "feature" not in key(n))
    named = table.find(["feature", "name", "column"]) or texts
    if len(priced) != 1 or not (named or others) or any(map(is_number, filled)):
        raise InputError(f"{path} must have the header feature,cost, and a row for each feature.")
    names, costs = (named or others)[0], priced[0]
    features = table.columns[names].as_read().astype(str).str.strip()
    values = np.asarray(table.feature(costs, "number"), dtype=float)
    if features.duplicated().any():
        raise InputError(f"{path} gives {features[features.duplicated()].iloc[0]!r} two costs.")
    if np.isnan(values).any():
        raise InputError(f"{path} gives {features[np.isnan(values)].iloc[0]!r} no cost.")
    return dict(zip(features, values.tolist(), strict=True))
