"""From a table of raw columns to the Dataset that is trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.core.parallel.workers import Workers
from metaopt.data.dataset import Dataset
from metaopt.data.known import KnownDataset, column_key
from metaopt.data.names import UNNAMED, key, listing, match, resolve
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.reading.structured import FRAME
from metaopt.data.schema.classes import (
    class_list,
    classify,
    label_notes,
    labelled_rows,
    with_attack_types,
)
from metaopt.data.schema.label_copies import LabelCopies
from metaopt.data.schema.label_search import (
    choose_benign,
    choose_label,
    describes_flows,
    is_label_name,
    is_traffic,
    label_columns,
    likely_labels,
    no_label,
)
from metaopt.data.schema.labels import BENIGN, Labelling, class_key, encode
from metaopt.data.schema.roles import (
    ADDRESS,
    ADDRESS_PART,
    DIFFICULTY,
    SECOND_LABEL,
    SOURCE_PORT,
    TIMESTAMP,
    address_parts,
    difficulty_columns,
    role_by_content,
    role_by_name,
    unnamed_source_port,
)
from metaopt.data.schema.times import read_time

_THREADED_ROWS = 100_000


@dataclass(frozen=True)
class ColumnOptions:
    """The user's options for the columns and classes."""

    label: str | None
    benign: Sequence[str]
    task: str
    keep: Sequence[str]
    drop: Sequence[str]
    categorical: Sequence[str]
    unlabelled: bool
    file_labels: Sequence[str] = ()  # the class of each source, where whole files are labelled
    roles: Mapping[str, str | None] = field(default_factory=dict)  # judged before sampling

    @property
    def are_defaults(self) -> bool:
        return self == ColumnOptions(None, [], "binary", [], [], [], self.unlabelled)

    @property
    def not_labels(self) -> list[str]:
        return [*self.keep, *self.drop]

    def verbatim(self, name: str, known: KnownDataset) -> bool:
        """Whether a column's cells stay as written, even if they look like numbers."""
        texts = [self.label or "label", "class", *self.categorical, *known.categorical]
        return key(name) in map(key, texts) or bool(role_by_name(name, known))

    def resolved(self, table: RawTable) -> "ColumnOptions":
        """These options, with each column's name spelled as in the table."""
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


def find_labels(
    table: RawTable, options: ColumnOptions
) -> tuple[Labelling | None, pd.Categorical | None, list[str]]:
    """How the rows are labelled, their labels, and every column that could be the label."""
    settled = options.label is not None or bool(options.file_labels)
    candidates = label_columns(table, options.not_labels, weak=not settled)
    if not candidates and not settled:
        candidates = likely_labels(table, options.not_labels)
        if options.unlabelled and options.task == "binary" and not options.benign:
            candidates = [name for name in candidates if not describes_flows(table, name)]
    if options.file_labels:
        labels = pd.Categorical(options.file_labels).repeat(table.source_lengths)
        return Labelling(options.task, None, [BENIGN]), labels, candidates
    if options.label or candidates:
        label = options.label or choose_label(table, candidates, options.benign)
        labels = labelled_rows(table, label, [class_key(name) for name in options.benign])
        benign = choose_benign(table, label, list(labels.categories), options.benign, options.task)
        return Labelling(options.task, label, benign, bool(options.benign)), labels, candidates
    if not options.unlabelled:
        raise no_label(table)
    return None, None, []


def assemble(table: RawTable, options: ColumnOptions) -> Dataset:
    """The training data."""
    if len(table.columns) == 1:
        raise no_label(table)
    options = options.resolved(table)
    labelling, labels, candidates = find_labels(table, options)
    notes = [] if labelling else [str(no_label(table))]
    X, set_aside = _features(table, options, labelling, labels, candidates)
    data = Dataset(X, np.empty(0, np.int64), classes=(), has_benign=False, set_aside=set_aside)
    if labelling is not None and labels is not None:
        labelling = with_attack_types(table, labelling, labels, set_aside, bool(options.label))
        names, types = classify(table, labelling, labels, table.known)
        classes = class_list(table, labelling, names)
        data = replace(
            data,
            y=encode(names, classes),
            classes=classes,
            has_benign=labelling.benign is not None,
            attack_types=pd.Series(types),
            reading={"labelling": asdict(labelling), "label_values": list(labels.categories)},
        )
        notes = label_notes(table, labelling, labels)
    return add_metadata(table, data, notes)


def add_metadata(table: RawTable, data: Dataset, notes: Sequence[str] = ()) -> Dataset:
    """The data with its set-aside columns, its time, its name and its notes."""
    with Workers(None if table.length > _THREADED_ROWS else 1) as workers:
        cells = workers.map(lambda name: table.columns[name].as_read(), data.set_aside)
    identifiers = table.frame(dict(zip(data.set_aside, cells, strict=True)))
    time = read_time(_timestamps(table, data, identifiers), table.known, table.reading.notes)
    files = [PurePath(name).name for name in table.sources]
    if len(set(files)) < len(files):
        files = [PurePath(*PurePath(name).parts[-2:]).as_posix() for name in table.sources]
    joined = [f"Files joined by column name: {len(files):,} ({listing(files)})."]
    name = files[0].replace(FRAME, "table") if len(files) == 1 else f"{len(files):,} files"
    if table.known.rows[1:] == [table.length] and "train" in name.lower():
        notes = [*notes, f"By its length, {name} is the publisher's test file, misnamed."]
    return replace(
        data,
        identifiers=identifiers,
        time=time,
        name=f"{table.known.title} ({name})" if table.known.name else name,
        citation=table.known.citation,
        shortcuts={
            name: reason
            for reason, names in table.known.shortcuts.items()
            for name in match(names, data.X.columns, column_key).values()
        },
        notes=(*(joined if len(files) > 1 else ()), *notes, *table.reading.sentences()),
        reading={
            **data.reading,
            "known": table.known.name,
            "ticks": table.ticks,
            "labels": [name for name, why in data.set_aside.items() if why == SECOND_LABEL],
        },
    )


def _timestamps(table: RawTable, data: Dataset, identifiers: pd.DataFrame) -> list[pd.Series]:
    """The columns that tell the time, best first, whether or not --keep or --drop names them."""
    names = table.find(table.known.set_aside.get(TIMESTAMP, []))
    names += [name for name, why in data.set_aside.items() if why == TIMESTAMP]
    names += [name for name in data.set_aside if key(name) == "time"]
    names += [name for name in table.columns if role_by_name(name, table.known) == TIMESTAMP]
    stamps = (side[n] for n in dict.fromkeys(names) for side in (identifiers, data.X) if n in side)
    return [each.astype("str") if each.dtype == "category" else each for each in stamps]


def _features(
    table: RawTable,
    options: ColumnOptions,
    labelling: Labelling | None,
    labels: pd.Categorical | None,
    candidates: Sequence[str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The feature columns, and why each of the others is not one."""
    label, copies = labelling.label if labelling else None, None
    label_names = [*([] if labels is None else labels.categories), *candidates]
    traffic = bool(options.file_labels or table.known.name) or is_traffic(table, label_names)
    if labelling is not None and labels is not None:
        benign = None if labelling.benign is None else labelling.benign_rows(labels)
        copies = LabelCopies(labels, benign, table.known, traffic)
    categorical = {*options.categorical, *table.find(table.known.categorical)}
    described = {*categorical, *table.find(table.known.columns)}
    difficulty = difficulty_columns(table)
    reasons: dict[str, str | None] = {}  # None for a feature
    for name, column in table.columns.items():
        if name == label:
            continue
        if name in options.keep:
            reasons[name] = None
        elif name in options.drop:
            reasons[name] = "--drop"
        elif name in difficulty:
            reasons[name] = DIFFICULTY
        elif name in candidates or (is_label_name(name) and (column.is_text or column.is_blank())):
            reasons[name] = SECOND_LABEL if candidates or label else "label column with no labels"
        elif name.startswith(UNNAMED) and column.is_blank():
            table.reading.notes["Columns with no name and no values dropped"] += 1
        elif (
            (reason := role_by_name(name, table.known))
            or name in described
            or (reason := options.roles.get(name))
            or (reason := role_by_content(column, len(table.sources), traffic))
        ):
            reasons[name] = reason
        else:
            reasons[name] = SECOND_LABEL if copies and copies.is_copy(column) else None

    # Some columns can only be judged beside others.
    settled = {*options.keep, *described}
    undecided = [name for name, why in reasons.items() if not why and name not in settled]
    addresses = [name for name, why in reasons.items() if why == ADDRESS]
    reasons |= dict.fromkeys(address_parts(table, addresses, undecided), ADDRESS_PART)
    ports = set(unnamed_source_port(table, addresses)).intersection(undecided)
    reasons |= dict.fromkeys(ports, SOURCE_PORT)
    if copies:
        # The label itself may be one of the indicators.
        unsettled = (
            column
            for name, column in table.columns.items()
            if reasons.get(name) in (None, SECOND_LABEL, "--drop") and name not in described
        )
        one_hot = copies.indicator_copies(unsettled).intersection(undecided)
        reasons |= dict.fromkeys(one_hot, SECOND_LABEL)

    set_aside = {name: why for name, why in reasons.items() if why}
    features = {
        name: table.feature(name, "category" if name in categorical else None)
        for name in reasons
        if name not in set_aside
    }
    table.require_everywhere(
        features, "which another file has. Leave it out with --drop.", table.known
    )
    if not features:
        left = "; ".join(f"{name}: {why}" for name, why in list(set_aside.items())[:12])
        if not set_aside:
            raise no_label(table)
        raise InputError(f"{table.name} has no features left ({left}). Keep some with --keep.")
    return table.frame(features), set_aside
