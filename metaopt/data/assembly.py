"""From a table of raw columns to the Dataset that is trained on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.core.workers import Workers
from metaopt.data import limits
from metaopt.data.column import Kind
from metaopt.data.dataset import Dataset
from metaopt.data.known import Description
from metaopt.data.label_search import (
    choose_benign,
    choose_label,
    is_label_name,
    label_columns,
    names_only_attacks,
    no_label,
)
from metaopt.data.labels import BENIGN, Labelling, encode, fold, read_labels
from metaopt.data.names import key, listing, resolve
from metaopt.data.roles import SECOND_LABEL, TIMESTAMP, LabelCopies, apparent_role, named_role
from metaopt.data.structured import FRAME
from metaopt.data.table import Table
from metaopt.data.times import read_time

_THREADED_ROWS = 100_000


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns and classes."""

    label: str | None
    benign: Sequence[str]
    task: str
    keep: Sequence[str]
    drop: Sequence[str]
    categorical: Sequence[str]
    unlabelled: bool

    @property
    def are_defaults(self) -> bool:
        return self == Choices(None, [], "binary", [], [], [], self.unlabelled)

    def verbatim(self, name: str, known: Description) -> bool:
        """Whether a column's cells stay as written, even if they look like numbers."""
        texts = [self.label or "label", "class", *self.categorical, *known.categorical]
        return key(name) in map(key, texts) or bool(named_role(name, known))

    def resolved(self, table: Table) -> "Choices":
        """The same, with the table's spelling of each column."""
        names = list(table.columns)
        keep = resolve(self.keep, names, "--keep column")
        drop = resolve(self.drop, names, "--drop column")
        label = None if self.label is None else resolve([self.label], names, "--label column")[0]
        if both := [name for name in keep if name in drop]:
            raise InputError(f"{listing(both)} is in both --keep and --drop.")
        if label in (*keep, *drop):
            raise InputError(f"{label!r} is the label, so it cannot be in --keep or --drop.")
        categorical = resolve(self.categorical, names, "--categorical column")
        return replace(self, label=label, keep=keep, drop=drop, categorical=categorical)


def assemble(table: Table, choices: Choices, file_labels: pd.Categorical | None) -> Dataset:
    """The training data. `file_labels` labels the rows where whole files were labelled."""
    if len(table.columns) == 1:
        raise no_label(table)
    choices = choices.resolved(table)
    settled = choices.label is not None or file_labels is not None
    candidates = label_columns(table, [*choices.keep, *choices.drop], weak=not settled)
    labelling, labels = None, file_labels
    if file_labels is not None:
        labelling = Labelling(choices.task, None, [BENIGN])
    elif choices.label or candidates:
        label = choices.label or choose_label(table, candidates, choices.benign)
        labels = labelled_rows(table, label)
        benign = choose_benign(table, label, list(labels.categories), choices.benign, choices.task)
        labelling = Labelling(choices.task, label, benign, bool(choices.benign))
    elif not choices.unlabelled:
        raise no_label(table)

    X, set_aside = _features(table, choices, labelling, labels, candidates)
    data = Dataset(X, np.empty(0, np.int64), classes=(), has_benign=False, set_aside=set_aside)
    remarks: list[str] = []
    if labelling is not None and labels is not None:
        labelling = _with_attack_types(table, labelling, labels, set_aside, choices)
        names, types = classify(table, labelling, labels, table.known)
        classes = _class_list(table, labelling, names)
        data = replace(
            data,
            y=encode(names, classes),
            classes=classes,
            has_benign=labelling.benign is not None,
            attack_types=pd.Series(types),
            reading={"labelling": asdict(labelling)},
        )
        remarks = _remarks(table, labelling, labels)
    return finish(table, data, remarks)


def finish(table: Table, data: Dataset, remarks: Sequence[str] = ()) -> Dataset:
    """The data with its set-aside columns, its time, its name and its notes."""
    with Workers(None if table.length > _THREADED_ROWS else 1) as workers:
        cells = workers.map(lambda name: table.columns[name].as_read(), data.set_aside)
    identifiers = table.frame(dict(zip(data.set_aside, cells, strict=True)))
    time = read_time(_timestamps(table, data, identifiers), table.known, table.reading.notes)
    files = [PurePath(name).name for name in table.sources]
    joined = [f"Files joined by column name: {len(files):,} ({listing(files)})."]
    name = files[0].replace(FRAME, "table") if len(files) == 1 else f"{len(files):,} files"
    if table.known.rows[1:] == [table.length] and "train" in name.lower():
        remarks = [*remarks, f"By its length, {name} is the publisher's test file, misnamed."]
    return replace(
        data,
        identifiers=identifiers,
        time=time,
        name=f"{table.known.title} ({name})" if table.known.name else name,
        citation=table.known.citation,
        notes=(*(joined if len(files) > 1 else ()), *remarks, *table.notes()),
        reading={
            **data.reading,
            "known": table.known.name,
            "labels": [name for name, why in data.set_aside.items() if why == SECOND_LABEL],
        },
    )


def _timestamps(table: Table, data: Dataset, identifiers: pd.DataFrame) -> pd.DataFrame:
    """The columns that tell the time, best first, whether or not --keep or --drop names them."""
    names = table.find(table.known.set_aside.get(TIMESTAMP, []))
    names += [name for name, why in data.set_aside.items() if why == TIMESTAMP]
    names += [name for name in data.set_aside if key(name) == "time"]
    names += [name for name in table.columns if named_role(name, table.known) == TIMESTAMP]
    stamps = {name: identifiers[name] for name in names if name in identifiers}
    for name in filter(data.X.__contains__, names):
        kept = data.X[name]
        stamps[name] = kept.astype("str") if kept.dtype == "category" else kept
    return table.frame({name: stamps[name] for name in names if name in stamps})


def labelled_rows(table: Table, label: str) -> pd.Categorical:
    """The labels. Rows without one leave the table, and are counted."""
    table.require_everywhere([label], "Give the label one name in all the files.")
    column = table.columns[label]
    labels = read_labels(column, table.reading.notes)
    if not len(labels.categories):
        raise InputError(f"The label column {label!r} of {table.name} holds no labels.")
    for row in table.unterminated:
        cut = str(labels[row])
        whole = [name for name in labels.categories if name != cut and name.startswith(cut)]
        if whole and label == list(table.columns)[-1] and (labels == cut).sum() == 1:
            raise InputError(
                f"{column.where(row)}: the file stops at {cut!r}, part of {whole[0]!r}, so it "
                "looks truncated. Copy it again, or end the line if that label is right."
            )
    rows = np.flatnonzero(labels.codes >= 0)
    if len(rows) < 0.9 * len(labels) and names_only_attacks(table, labels.categories):
        raise InputError(
            f"{table.name} has {len(labels) - len(rows):,} rows with an empty {label!r}, and only "
            "attacks in the others. If those rows are benign, write that in their cells, or "
            "choose another column with --label."
        )
    if len(rows) < len(labels):
        table.reading.notes["Rows without a label dropped"] += len(labels) - len(rows)
        table.restrict(rows)
        return labels[rows]
    return labels


def classify(
    table: Table, labelling: Labelling, labels: pd.Categorical, known: Description
) -> tuple[pd.Categorical, pd.Categorical]:
    """Each row's class in the task, and its finest label."""

    def named_by(column: str | None) -> pd.Categorical:
        found = table.find([column] if column else [])
        finer = read_labels(table.columns[found[0]]) if found else None
        return labelling.attack_types(labels, finer)

    types = named_by(labelling.types)
    grouped = named_by(labelling.family) if labelling.family else types
    return labelling.class_names(labels, grouped, known), types


def _features(
    table: Table,
    choices: Choices,
    labelling: Labelling | None,
    labels: pd.Categorical | None,
    candidates: Sequence[str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The feature columns, and why each of the others is not one."""
    copies = None
    if labelling is not None and labels is not None:
        benign = None if labelling.benign is None else labelling.benign_rows(labels)
        copies = LabelCopies(labels, benign)
    categorical = {*choices.categorical, *table.find(table.known.categorical)}
    described = {*categorical, *table.find(table.known.columns)}
    features, set_aside = {}, {}
    for name, column in table.columns.items():
        if labelling is not None and name == labelling.label:
            continue
        kind: Kind | None = "category" if name in categorical else None
        if name in choices.keep:
            features[name] = table.feature(name, kind)
        elif name in choices.drop:
            set_aside[name] = "--drop"
        elif name in candidates or (is_label_name(name) and (column.is_text or column.is_blank())):
            set_aside[name] = SECOND_LABEL
        elif name.startswith("Unnamed: ") and column.is_blank():
            table.reading.notes["Columns with no name and no values dropped"] += 1
        elif reason := named_role(name, table.known):
            set_aside[name] = reason
        elif name in described:
            features[name] = table.feature(name, kind)
        elif reason := apparent_role(column, len(table.sources)):
            set_aside[name] = reason
        elif copies is not None and copies.include(column):
            set_aside[name] = SECOND_LABEL
        else:
            features[name] = table.feature(name, kind)
    table.require_everywhere(features, "Leave it out with --drop, or give files that match.")
    if not features:
        left = "; ".join(f"{name}: {why}" for name, why in list(set_aside.items())[:12])
        if not set_aside:
            raise no_label(table)
        raise InputError(f"{table.name} has no features left ({left}). Keep some with --keep.")
    return table.frame(features), set_aside


def _with_attack_types(
    table: Table,
    labelling: Labelling,
    labels: pd.Categorical,
    set_aside: dict[str, str],
    choices: Choices,
) -> Labelling:
    """The labelling with the second labels that name attacks more finely, or group them."""
    if labelling.benign is None or labelling.label is None:
        return labelling
    attack = ~labelling.benign_rows(labels)
    own = len(labels[attack].unique())
    if choices.label and own > 1:
        return labelling
    if described := [n for n in table.find(table.known.attack_types) if n != labelling.label]:
        return replace(labelling, types=described[0])
    sizes: dict[str | None, int] = {None: own}
    for name, why in set_aside.items():
        if why == SECOND_LABEL and (table.columns[name].is_text or is_label_name(name)):
            sizes[name] = len(read_labels(table.columns[name])[attack].dropna().unique())
    several = {name: size for name, size in sizes.items() if size > 1} or sizes
    finest, coarsest = max(several, key=several.__getitem__), min(several, key=several.__getitem__)
    grouped = labelling.task == "family" and not table.known.families and coarsest != finest
    return replace(
        labelling, types=finest, family=(coarsest or labelling.label) if grouped else None
    )


def _class_list(table: Table, labelling: Labelling, names: pd.Categorical) -> tuple[str, ...]:
    classes = list(names.categories)
    unrepeated = labelling.benign is None and len(classes) > max(20, len(names) / 2)
    if len(classes) > limits.CLASSES or unrepeated:
        raise InputError(
            f"The column {labelling.label!r} of {table.name} has {len(classes):,} distinct "
            f"values, too many for a label: the limit is {limits.CLASSES:,} classes, and half "
            "the rows. Name a column of classes with --label."
        )
    if labelling.benign is not None:
        attacks = ["attack"] if labelling.task == "binary" else classes
        return (BENIGN, *(name for name in attacks if name != BENIGN))
    if all(name.lstrip("-").isdigit() for name in classes):
        classes.sort(key=float)
    return tuple(classes)


def _remarks(table: Table, labelling: Labelling, labels: pd.Categorical) -> list[str]:
    if labelling.label is None:
        return []
    if labelling.benign is None:
        return [
            f"The label is {labelling.label!r}. None of its classes is known to be benign, so "
            "they are kept as they are; name one with --benign."
        ]
    is_benign = labelling.benign_rows(pd.Categorical(labels.categories, labels.categories))
    benign, attacks = labels.categories[is_benign], labels.categories[~is_benign]
    remark = f"benign is {listing(benign)}" if len(benign) else "no row is benign"
    caveats = [text for name, text in table.known.caveats.items() if name in map(fold, attacks)]
    # Listing them shows up a misspelt benign class.
    if len(attacks) > 1 and not table.known.name:
        caveats.append(f"Counted as attacks: {listing(attacks, 20)}.")
    return [f"The label is {labelling.label!r}; {remark}.", *caveats]
