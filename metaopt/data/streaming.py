"""Flows to score, read a block at a time."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.blocks import Block, Reading
from metaopt.data.classing import classify
from metaopt.data.following import Pattern
from metaopt.data.formats import read_blocks
from metaopt.data.label_search import is_label_name
from metaopt.data.labels import encode, read_labels
from metaopt.data.names import match
from metaopt.data.sources import find_sources
from metaopt.data.table import Table


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of one file.

    Attributes
    ----------
    X : DataFrame
        The columns that were asked for.
    identifiers : DataFrame
        Every column that is neither a feature of the training data nor a label, as written.
    y : ndarray of int or None
        Codes into the schema's classes, their number for a class that is not among them, and
        -1 for a row with no label. None if the file has no labels.
    """

    X: pd.DataFrame
    identifiers: pd.DataFrame
    y: np.ndarray | None


def stream(
    source: Any,
    schema: Mapping[str, Any],
    columns: Sequence[str] | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Iterator[Chunk]:
    """Every data row of the source, in order, read as the data of `schema` was.

    Memory does not grow with the file. Only `columns`, by default all the features, need be
    present. What was skipped or changed is logged at the end.
    """
    pattern = Pattern(schema)
    wanted = list(pattern.features if columns is None else columns)
    unused = set(pattern.features).difference(wanted)
    totals = Table(Reading(pattern.verbatim, separator, decimal, encoding))
    for each in find_sources(source, totals.reading.notes):
        first, label = 0, None
        for block in read_blocks(each, totals.reading):
            table = Table(totals.reading)
            table.cell_counts = totals.cell_counts
            theirs = match(pattern.features, block.columns)
            table.append(_without(block, {theirs[n] for n in unused if n in theirs}), first)
            X = pattern.read_features(table, wanted)
            label = label if first else _find_label(table, pattern)
            yield Chunk(X, _identifiers(table, pattern, label), _labels(table, pattern, label))
            first += len(block)
    for note in totals.notes():
        logging.getLogger("metaopt").info(note)


def _find_label(table: Table, pattern: Pattern) -> str | None:
    """Flows can be scored without labels, so doubt about which column holds them stops nothing."""
    try:
        return pattern.find_label(table)
    except InputError:
        table.reading.notes[
            "Files whose labels were not read, as several columns could hold them"
        ] += 1
        return None


def _without(block: Block, names: set[str]) -> Block:
    kept = {name: cells for name, cells in block.columns.items() if name not in names}
    return replace(block, columns=kept or block.columns)


def _identifiers(table: Table, pattern: Pattern, label: str | None) -> pd.DataFrame:
    labels = table.find(pattern.second_labels)
    return table.frame(
        {
            name: table.columns[name].as_read()
            for name in pattern.other_columns(table, label)
            if name not in labels and not is_label_name(name)
        }
    )


def _labels(table: Table, pattern: Pattern, label: str | None) -> np.ndarray | None:
    if label is None:
        return None
    labels = read_labels(table.columns[label])
    if not len(labels.categories):
        return None
    names = classify(table, pattern.labelling, labels, pattern.known)[0]
    codes = encode(names, pattern.classes)
    return np.where((codes < 0) & (names.codes >= 0), len(pattern.classes), codes)
