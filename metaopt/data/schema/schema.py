"""The training data's schema, applied to a test file or to flows to score."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.dataset import Dataset
from metaopt.data.known import ALIASES, KNOWN, UNKNOWN, column_key
from metaopt.data.names import key, listing, match
from metaopt.data.reading.blocks import ReadOptions
from metaopt.data.reading.categories import case_key, from_names, is_case_sensitive
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.reading.sources import find_sources
from metaopt.data.schema.assembly import add_metadata
from metaopt.data.schema.classes import classify, labelled_rows
from metaopt.data.schema.label_search import (
    choose_label,
    label_columns,
    misspellings,
    names_attack,
    no_label,
    obvious_benign,
)
from metaopt.data.schema.labels import (
    BENIGN,
    NO,
    YES,
    Labelling,
    class_key,
    encode,
    is_code,
    sounds_benign,
)
from metaopt.data.schema.roles import SECOND_LABEL, role_by_content, role_by_name

_ANY_ATTACK = {"attack", "anomaly", "anomalous", "abnormal", "malicious", "intrusion"}
_MAYBE_BENIGN = {
    *("clean", "good", "ok", "safe", "harmless", "innocent", "healthy", "negative", "background"),
    *("regular", "natural", "valid", "allow", "allowed", "genuine", "trusted", "nonmalicious"),
}
_UNTYPED = "Attack types are not compared, since the training or the test data does not name them."


class Schema:
    """A `Dataset.schema`, applied to other tables."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.features: list[str] = schema["features"]
        self.categories: dict[str, list[str]] = schema["categories"]
        self.classes: list[str] = schema["classes"]
        reading = schema["reading"]
        self.known = KNOWN.get(reading.get("known"), UNKNOWN)
        self.ticks: float | None = reading.get("ticks", self.known.ticks)
        self.second_labels: list[str] = reading.get("labels", [])
        self.attack_types: list[str] | None = schema.get("attack_types")
        self.set_aside: list[str] = schema["identifiers"]
        # Older schemas do not list the training labels.
        self._lists_labels = "label_values" in reading
        named_classes = self.classes[1:] if schema["has_benign"] else self.classes
        self._trained = set(map(class_key, [*reading.get("label_values", ()), *named_classes]))
        if "labelling" in reading:
            self.labelling = Labelling(**reading["labelling"])
        else:  # data that was not read from a table, such as synthetic traffic
            task = "binary" if self.classes == [BENIGN, "attack"] else "attack"
            self.labelling = Labelling(task, None, [BENIGN] if schema["has_benign"] else None)

    def read_options(self, text: Mapping[str, Any]) -> ReadOptions:
        """`text` has the separator, decimal mark and encoding, or some of them."""
        numeric = set(map(column_key, self.features)) - set(map(column_key, self.categories))
        given = {name: text[name] for name in ("separator", "decimal", "encoding") if name in text}
        reading = ReadOptions(lambda name, _: column_key(name) not in numeric, **given)
        # Where training numbered the columns, a later file without a header gets no names either.
        numbered = all(re.fullmatch(r"x\d+", name) for name in self.features)
        return replace(reading, known=UNKNOWN) if numbered else reading

    def find_features(self, columns: Collection[str]) -> dict[str, str]:
        """For each feature that a later file has, what it is called there."""
        found = match(self.features, columns, column_key)
        # CIC-IDS-2017 has one column twice, which other releases have once.
        for name in self.features:
            if name not in found and key(name) in ALIASES:
                found |= match([name], columns, column_key)
        return found

    def read_features(self, table: RawTable, names: Sequence[str]) -> pd.DataFrame:
        """These features, in this order, as the kinds that they were in training."""
        found = self.find_features(table.columns)
        theirs = {name: found.get(name, name) for name in names}
        table.require_everywhere(theirs.values(), "which the training data has.", self.known)
        renamed = sum(key(name) != key(each) for name, each in theirs.items())
        table.reading.notes["Columns found under another CICFlowMeter release's names"] = renamed
        features, read = {}, {}
        for name, own in theirs.items():
            if own not in read:
                read[own] = table.feature(own, "category" if name in self.categories else "number")
            values = read[own]
            if isinstance(values, pd.Categorical):
                values = self._in_training_case(table, name, values)
            features[name] = values
        return table.frame(features)

    def _in_training_case(
        self, table: RawTable, name: str, values: pd.Categorical
    ) -> pd.Categorical:
        """`TCP` becomes the training data's `tcp`, unless case tells its categories apart."""
        trained = {case_key(each): each for each in self.categories[name]}
        spelled = [trained.get(case_key(each), each) for each in values.categories]
        cased = len(trained) < len(self.categories[name]) or is_case_sensitive(name)
        if cased or spelled == list(values.categories):
            return values
        changed = values.isin(values.categories.difference(spelled))
        table.reading.notes[f"Cells of {name!r} put in the training data's case"] += changed.sum()
        return from_names(values.codes, spelled)

    def find_label(self, table: RawTable) -> str | None:
        """The training data's label column, or else the table's own."""
        if found := table.find([self.labelling.label] if self.labelling.label else []):
            return found[0]
        candidates = label_columns(table, self.find_features(table.columns).values())
        return choose_label(table, candidates, ()) if candidates else None

    def miscoded_labels(self, column: str, values: Collection[str]) -> str | None:
        """Why the values of a later file's label column would be misread, if they would."""
        names = sorted(set(map(class_key, values)))
        benign = list(filter(self.labelling.is_benign, names))
        new = [name for name in names if name not in self._trained and name not in benign]
        codes = [name for name in new if is_code(name)]
        unknown_codes = f"the training labels do not use the codes {listing(codes)}"
        if self.labelling.benign is None:
            if len(new) == len(names):
                return f"{listing(new)} are not among the training classes"
            return unknown_codes if codes and not self._trained <= set(names) else None
        if set(names) <= NO | YES and not match([self.labelling.label or ""], [column]):
            own = obvious_benign(column, names)
            if own != benign:
                return f"its name suggests that {listing(own or benign)} means something else here"
        coded_in_training = any(map(is_code, self.labelling.benign))
        if codes and not coded_in_training and not (benign and set(names) <= NO | YES):
            return unknown_codes
        misspelt = {name for each in self.labelling.benign for name in misspellings(each, new)}
        doubtful = [
            name
            for name in new
            if key(name) in _MAYBE_BENIGN
            or (self._lists_labels and (name in NO or name in misspelt))
            or (sounds_benign(name) and (self._lists_labels or not benign))
        ]
        return f"{listing(doubtful)} may mean benign, but did not in training" if doubtful else None

    def unrelated_labels(self, values: Collection[str]) -> str | None:
        """Why labels with no class in common with training cannot all count as new attacks."""
        trained = {*self._trained, *map(class_key, [*self.classes, *(self.attack_types or ())])}
        if any(class_key(name) in trained or self.labelling.is_benign(name) for name in values):
            return None
        doubtful = len(values) > 1 and (self.labelling.benign_given or all(map(is_code, values)))
        return f"{listing(values)} have no class in common with them" if doubtful else None

    def unconfirmed_labels(self, column: str, values: Collection[str]) -> str | None:
        """Why a label column among flows to score may be a placeholder or have no benign class."""
        if self.labelling.benign is None:
            return None
        names = sorted(set(map(class_key, values)))
        benign = list(filter(self.labelling.is_benign, names))
        others = [name for name in names if name not in benign]
        unknown = [
            name
            for name in others
            if name not in self._trained | YES and not names_attack(name, self.known)
        ]
        if match([column], self.set_aside) and not (benign and len(unknown) < len(others)):
            return f"training set that column aside, and {listing(values)} may be a placeholder"
        if unknown and not benign:
            return f"no row is benign, and {listing(unknown)} is not known to be an attack"
        return None

    def unnamed_attacks(self, classes: Collection[str]) -> str | None:
        """Why the classes of a later file's rows do not compare with the training classes."""
        new = set(map(class_key, classes)).difference(map(class_key, self.classes))
        vague = new & _ANY_ATTACK or (
            any(map(is_code, new)) and not any(map(is_code, self.classes))
        )
        return "they do not name the attacks as the training classes do" if vague else None

    def types_compare(self, attacks: Iterable[str]) -> bool:
        """False if one side only says `anomaly` or the like: every attack would seem new."""
        if self.labelling.benign is None or self.attack_types is None:
            return True
        ours, theirs = (set(map(class_key, side)) for side in (self.attack_types, attacks))
        return ours == theirs or not any(side and side <= _ANY_ATTACK for side in (ours, theirs))

    def other_columns(self, table: RawTable, label: str | None) -> list[str]:
        taken = {*self.find_features(table.columns).values(), label}
        return [name for name in table.columns if name not in taken]


def read_test(source: Any, train: Dataset, options: Mapping[str, Any]) -> Dataset:
    """The test data. Classes that training lacks come after its own, so its codes still hold."""
    schema = Schema(train.schema())
    reading = schema.read_options(options)
    table = RawTable(reading, schema.ticks).read(find_sources(source, reading.notes))
    if (label := schema.find_label(table)) is None:
        raise no_label(table)
    labels = labelled_rows(table, label, schema.labelling.given)
    X = schema.read_features(table, schema.features)
    values = list(labels.categories)
    if reason := schema.unrelated_labels(values) or schema.miscoded_labels(label, values):
        raise InputError(
            f"The labels in {label!r} of {table.name} cannot be matched with the training data's: "
            f"{reason}. Code them alike."
        )
    names, types = classify(table, schema.labelling, labels, schema.known)
    seen = set(map(class_key, train.classes))
    classes = (*train.classes, *(name for name in names.categories if class_key(name) not in seen))
    if train.attack_types is not None:
        spelling = {class_key(name): name for name in train.attack_types.cat.categories}
        types = types.rename_categories(lambda name: spelling.get(class_key(name), name))
    y = encode(names, classes)
    typed = schema.types_compare(types[y > 0].unique())
    if not typed and schema.labelling.task != "binary":
        raise InputError(
            f"Only one of the training data and {table.name} names its attacks, so their "
            "classes do not match. Use --task binary."
        )
    ours = match(table.columns, train.set_aside)
    seconds = label_columns(table)
    set_aside = {
        name: (train.set_aside[ours[name]] if name in ours else None)
        or (SECOND_LABEL if name in seconds else None)
        or role_by_name(name, table.known)
        or role_by_content(table.columns[name], len(table.sources))
        or "not in the training data"
        for name in schema.other_columns(table, label)
    }
    data = Dataset(
        X,
        y,
        classes,
        train.has_benign,
        pd.Series(types) if typed else None,
        set_aside=set_aside,
        reading={"labelling": asdict(schema.labelling)},
    )
    return add_metadata(table, data, () if typed else [_UNTYPED])
