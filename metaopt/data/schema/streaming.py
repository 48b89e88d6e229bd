"""Flows to score, read a block at a time."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.reading import limits
from metaopt.data.reading.formats import Source, read_blocks
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.reading.sources import find_sources
from metaopt.data.schema.classes import classify
from metaopt.data.schema.label_search import is_label_name
from metaopt.data.schema.labels import encode, read_labels, relabelled
from metaopt.data.schema.schema import Schema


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
    attack_types : Categorical or None
        The finest label of each row.
    positions : ndarray of int or None
        Where the rows are in a DataFrame, whose empty rows and repeated headers are skipped.
    """

    X: pd.DataFrame
    identifiers: pd.DataFrame
    y: np.ndarray | None
    attack_types: pd.Categorical | None = None
    positions: np.ndarray | None = None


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
    present. What was skipped or changed is logged at the end, as is a warning for a file whose
    labels may be coded otherwise than in training.
    """
    reader = ChunkReader(schema, separator=separator, decimal=decimal, encoding=encoding)
    return reader.read(source, columns)


class ChunkReader:
    """Does the work of `stream`, and keeps the reasons not to trust the labels that it read."""

    def __init__(self, schema: Mapping[str, Any], **text_options: Any) -> None:
        self.schema = Schema(schema)
        self.label_warnings: list[str] = []
        self._reading = self.schema.read_options(text_options)

    def read(self, source: Any, columns: Sequence[str] | None) -> Iterator[Chunk]:
        wanted = list(self.schema.features if columns is None else columns)
        for each in find_sources(source, self._reading.notes):
            yield from self._read_source(each, wanted)
        logger = logging.getLogger("metaopt")
        for note in self._reading.sentences():
            logger.info(note)
        for warning in self.label_warnings:
            logger.warning(warning)

    def _read_source(self, source: Source, wanted: list[str]) -> Iterator[Chunk]:
        schema, reading, given = self.schema, self._reading, self.schema.labelling.given
        label, reason = None, None
        values: dict[str, None] = {}
        classes: set[str] = set()
        for block in read_blocks(source, reading):
            table = RawTable(reading, schema.ticks)
            theirs = schema.find_features(block.columns)
            unused = set(theirs.values()).difference(map(theirs.get, wanted))
            table.append(block, skip=unused)
            X, y, types = schema.read_features(table, wanted), None, None
            for name in filter(schema.categories.__contains__, wanted):
                new = X[name].notna() & ~X[name].isin(schema.categories[name])
                table.count_cells("Cells in a category that training lacks", name, new.to_numpy())
            # Flows can be scored without labels, so no fault in those stops the reading.
            try:
                label = label if block.start else schema.find_label(table)
                if label is not None and reason is None:
                    labels = read_labels(table.columns[label])
                    labels = relabelled(labels, table.known, given, reading.notes)
                    values |= dict.fromkeys(labels.categories[: limits.CLASSES])
                    if len(labels.categories):
                        names, types = classify(table, schema.labelling, labels, schema.known)
                        y = encode(names, schema.classes)
                        classes.update(names.categories)
            except InputError as error:
                reason = str(error).rpartition(". ")[0]  # the advice is for `load`
            yield Chunk(X, _identifiers(table, schema, label), y, types, block.positions)
        if label is not None and values and reason is None:
            reason = (
                schema.miscoded_labels(label, values)
                or schema.unconfirmed_labels(label, values)
                or schema.unnamed_attacks(classes)
            )
        if reason:
            where = f"{label!r} of {block.source}" if label else block.source
            self.label_warnings.append(f"The labels in {where} cannot be trusted: {reason}.")


def _identifiers(table: RawTable, schema: Schema, label: str | None) -> pd.DataFrame:
    labels = table.find(schema.second_labels)
    return table.frame(
        {
            name: table.columns[name].as_read()
            for name in schema.other_columns(table, label)
            if name not in labels and not is_label_name(name)
        }
    )
