"""A table's rows put into the classes of a task, once its label column is known."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.known import UNKNOWN, KnownDataset
from metaopt.data.names import listing
from metaopt.data.reading import limits
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.schema.label_search import is_label_name, is_traffic, names_only_attacks
from metaopt.data.schema.labels import (
    BENIGN,
    FLAG_VALUES,
    Labelling,
    class_key,
    is_code,
    read_labels,
    relabelled,
)
from metaopt.data.schema.roles import SECOND_LABEL

UNLABELLED_ROWS = "Rows without a label dropped"


def labelled_rows(table: RawTable, label: str, benign: Collection[str]) -> pd.Categorical:
    """The labels. Rows without one leave the table, and are counted."""
    cure = "which another file has. Each file needs its own label column, under one name."
    table.require_everywhere([label], cure, UNKNOWN)
    column = table.columns[label]
    labels = read_labels(column, table.reading.notes)
    for row in table.unterminated:
        cut = str(labels[row])
        whole = [name for name in labels.categories if name != cut and name.startswith(cut)]
        if whole and label == list(table.columns)[-1] and (labels == cut).sum() == 1:
            raise InputError(
                f"{column.where(row)}: the file stops at {cut!r}, part of {whole[0]!r}, so it "
                "looks truncated. Copy it again, or end the line if that label is right."
            )
    rows = np.flatnonzero(labels.codes >= 0)
    if 0 < len(rows) < 0.9 * len(labels) and names_only_attacks(table, labels.categories):
        raise InputError(
            f"{table.name} has {len(labels) - len(rows):,} rows with an empty {label!r}, and only "
            "attacks in the others. If those rows are benign, write that in their cells, or "
            "choose another column with --label."
        )
    labels = relabelled(labels, table.known, benign, table.reading.notes)
    if not len(rows := np.flatnonzero(labels.codes >= 0)):
        raise InputError(f"The label column {label!r} of {table.name} holds no labels.")
    if len(rows) < len(labels):
        table.reading.notes[UNLABELLED_ROWS] += len(labels) - len(rows)
        table.restrict(rows)
        return labels[rows]
    return labels


def classify(
    table: RawTable, labelling: Labelling, labels: pd.Categorical, known: KnownDataset
) -> tuple[pd.Categorical, pd.Categorical]:
    """Each row's class in the task, and its finest label."""

    def named_by(column: str | None) -> pd.Categorical:
        found = table.find([column] if column else [])
        if not found:
            return labelling.attack_types(labels, None)
        finer = relabelled(read_labels(table.columns[found[0]]), table.known, (), Counter())
        return labelling.attack_types(labels, finer)

    types = named_by(labelling.types)
    grouped = named_by(labelling.family) if labelling.family else types
    return labelling.class_names(labels, grouped, known), types


def with_attack_types(
    table: RawTable,
    labelling: Labelling,
    labels: pd.Categorical,
    set_aside: dict[str, str],
    label_given: bool,
) -> Labelling:
    """Add to the labelling the columns that hold the attack's name and its family, if any."""
    if labelling.benign is None or labelling.label is None:
        return labelling
    attack = ~labelling.benign_rows(labels)
    own = len(labels[attack].unique())
    if label_given and own > 1:
        return labelling
    if described := [n for n in table.find(table.known.attack_types) if n != labelling.label]:
        return replace(labelling, types=described[0])
    sizes: dict[str | None, int] = {None: own}
    for name, why in set_aside.items():
        if why == SECOND_LABEL and (table.columns[name].is_text or is_label_name(name)):
            types = read_labels(table.columns[name])[attack].dropna().unique()
            # An indicator names no attack.
            if not set(map(class_key, types)) <= FLAG_VALUES:
                sizes[name] = len(types)
    several = {name: size for name, size in sizes.items() if size > 1} or sizes
    finest, coarsest = max(several, key=several.__getitem__), min(several, key=several.__getitem__)
    grouped = labelling.task == "family" and not table.known.families and coarsest != finest
    return replace(
        labelling, types=finest, family=(coarsest or labelling.label) if grouped else None
    )


def class_list(table: RawTable, labelling: Labelling, names: pd.Categorical) -> tuple[str, ...]:
    classes = list(names.categories)
    unrepeated = labelling.benign is None and len(classes) > max(20, len(names) / 2)
    if len(classes) > limits.CLASSES or unrepeated:
        raise InputError(
            f"The column {labelling.label!r} of {table.name} has {len(classes):,} distinct "
            f"values, too many for a label: the limit is {limits.CLASSES:,} classes, and half "
            "the rows. Name a column of classes with --label."
        )
    numbers = pd.to_numeric(names.categories, errors="coerce")
    if len(classes) > 2 and not numbers.hasnans and (numbers % 1 != 0).any():
        raise InputError(
            f"The column {labelling.label!r} of {table.name} holds continuous numbers, and metaopt "
            "only classifies. Name a column of classes with --label."
        )
    if labelling.benign is not None:
        attacks = ["attack"] if labelling.task == "binary" else classes
        return (BENIGN, *(name for name in attacks if name != BENIGN))
    if all(map(is_code, classes)):
        classes.sort(key=float)
    return tuple(classes)


def label_notes(table: RawTable, labelling: Labelling, labels: pd.Categorical) -> list[str]:
    if labelling.label is None:
        return []
    if labelling.benign is None:
        return [
            f"The label is {labelling.label!r}. None of its classes is known to be benign, so "
            "they are kept as they are; name one with --benign."
        ]
    benign = list(filter(labelling.is_benign, labels.categories))
    attacks = labels.categories.drop(benign)
    remark = f"benign is {listing(benign)}" if benign else "no row is benign"
    caveats = [
        text for name, text in table.known.caveats.items() if name in map(class_key, attacks)
    ]
    # Listing them shows up a misspelt benign class.
    if len(attacks) > 1 and not table.known.name:
        caveats.append(f"Counted as attacks: {listing(attacks, 20)}.")
    if len(attacks) > 1 and labelling.task == "binary" and not is_traffic(table, attacks):
        caveats.append("If this table is not traffic, --task attack keeps its classes apart.")
    return [f"The label is {labelling.label!r}; {remark}.", *caveats]
