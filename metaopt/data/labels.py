"""Which column is the label, which of its classes are benign, and the classes of a task."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError, unknown
from metaopt.data import limits
from metaopt.data.column import Column
from metaopt.data.known import Description
from metaopt.data.names import key, listing, tidy, words
from metaopt.data.numbers import canonical
from metaopt.data.roles import apparent_role
from metaopt.data.table import Table

TASKS = ("binary", "family", "attack")
BENIGN = "benign"
_LABEL_NAME = re.compile(
    r"(binary|multi|multiclass|true|class|attack|detailed)?(labels?|class)(name|binary|multi)?"
    r"|target|groundtruth|(is)?(attack|malicious|anomaly|intrusion|benign)|isnormal"
    r"|attack(type|cat|category|name|family)"
)
# These name a label only where no column has a name of the kind above.
_WEAK_LABEL_NAMES = {"y", "outcome", "classification"}
_BENIGN_WORDS = {
    *("benign", "benigntraffic", "normal", "normaltraffic", "legitimate", "legit"),
    *("noattack", "nonattack", "notattack"),
}
_ATTACK_WORD = re.compile(
    r"attack|anomal|malicious|malware|intrusion|d?dos\b|scan|probe|botnet|brute|exploit|flood"
)
_TRAFFIC_WORD = re.compile(r"[sd]?(bytes|pkts|packets|port|ttl)|proto|protocol|flow|ip|src|dst")
_NO, _YES = {"0", "false", "no"}, {"1", "true", "yes"}
# CICFlowMeter fills its label column with one of these.
_PLACEHOLDERS = {"needmanuallabel", "nolabel"}
# CIC-IDS-2017's dash, as its copies have mangled it.
_DASH = re.compile("ï¿½|[\ufffd\x96–—]")


def is_label_name(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(key(name)))


def _spell(text: str) -> str:
    text = tidy(unicodedata.normalize("NFKC", _DASH.sub("-", text))).removesuffix(".")
    return "" if key(text) in _PLACEHOLDERS else text


def fold(name: object) -> str:
    """A class's name in any case and padding. Signs stay: -1 is not 1, nor A+ A-."""
    return canonical(_spell(str(name))).casefold()


def read_labels(column: Column, notes: Counter[str] | None = None) -> pd.Categorical:
    """A column's classes, each under its commonest spelling."""
    spelled = column.categories(_spell)
    counts = np.bincount(spelled.codes + 1, minlength=len(spelled.categories) + 1)[1:]
    commonest: dict[str, str] = {}
    for name in spelled.categories[np.argsort(-counts, kind="stable")]:
        commonest.setdefault(name.casefold(), name)
    names = [commonest[name.casefold()] for name in spelled.categories]
    if notes is not None:
        changed = counts[spelled.categories != pd.Index(names, dtype="str")]
        notes["Labels in another letter case, merged"] += int(changed.sum())
    return _renamed(spelled, names)


def _renamed(values: pd.Categorical, names: Sequence[str | None]) -> pd.Categorical:
    """The values with a new name for each category. Categories may merge."""
    kept = pd.Index(sorted({name for name in names if name is not None}), dtype="str")
    codes = np.append(kept.get_indexer(names), -1)
    return pd.Categorical.from_codes(codes[values.codes], kept)


def _classes_of(column: Column) -> list[str]:
    """The classes in a column that could be a label, or else none."""
    if column.is_text:
        if len(column.distinct[1]) > limits.CATEGORIES or apparent_role(column, 1) == "address":
            return []
    else:
        head = column.floats()[:1000]
        if (head % 1 > 0).any() or len(pd.unique(column.floats())) > limits.CLASSES:
            return []
    return list(read_labels(column).categories)


def label_columns(table: Table, dropped: Sequence[str] = ()) -> list[str]:
    """The columns that are labels by their names, or failing that by their classes."""
    described = table.find([*table.known.labels, *table.known.attack_types])
    names = [name for name in table.columns if name not in dropped]
    for candidates in (
        [*described, *filter(is_label_name, names)],
        [name for name in names if key(name) in _WEAK_LABEL_NAMES],
    ):
        found = [
            name
            for name in dict.fromkeys(candidates)
            if name not in dropped and _classes_of(table.columns[name])
        ]
        if found:
            return found
    texts = [name for name in names if table.columns[name].is_text]
    return [name for name in texts if _names_traffic(_classes_of(table.columns[name]))]


def _names_traffic(classes: Sequence[str]) -> bool:
    plain = {key(name) for name in classes}
    attacks = any(_ATTACK_WORD.search(name.lower()) for name in classes)
    return BENIGN in plain or (attacks and not _BENIGN_WORDS.isdisjoint(plain))


def choose_label(table: Table, candidates: Sequence[str], benign: Sequence[str]) -> str:
    """The one label among several, if they all agree on which rows are benign."""
    if len(candidates) == 1:
        return candidates[0]
    classes = {name: read_labels(table.columns[name]) for name in candidates}
    for name, values in classes.items():
        if benign and set(map(fold, benign)) <= set(map(fold, values.categories)):
            return name
    if table.find(table.known.labels):
        return candidates[0]
    obvious = {name: _obvious_benign(name, each.categories) for name, each in classes.items()}
    clear = [name for name in candidates if obvious[name]]
    if clear:
        best = min(clear, key=lambda name: classes[name].isna().sum())
        rows = classes[best].isin(obvious[best])
        if all(
            np.array_equal(each.isin(obvious[name]), rows)
            if obvious[name]
            else np.array_equal(each.codes == each.codes[rows.argmax()], rows)
            for name, each in classes.items()
        ):
            return best
    raise InputError(
        f"{table.name} has several columns that could be the label: {listing(candidates)}. "
        "Choose one with --label."
    )


def no_label(table: Table) -> InputError:
    if len(table.columns) == 1:
        return InputError(
            f"{table.name} has a single column, so it is not a table of features and labels. "
            "If it has an unusual separator, name that with --separator."
        )
    sizes = {name: len(_classes_of(table.columns[name])) for name in list(table.columns)[-300:]}
    few = [name for name in reversed(sizes) if 1 < sizes[name] <= 50]
    few.sort(key=lambda name: not table.columns[name].is_text)
    hint = f" (columns with few values: {listing(few, 8)})" if few else ""
    return InputError(
        f"{table.name} has no label column that can be told from its name or its classes. Name "
        f"one with --label{hint}, or label whole files with --benign-data and --attack-data."
    )


def _obvious_benign(column: str, classes: Sequence[str]) -> list[str]:
    if {fold(name) for name in classes} <= _NO | _YES:
        benign = _YES if {"benign", "normal"} & set(words(column)) else _NO
        return [name for name in classes if fold(name) in benign]
    return [name for name in classes if key(name) in _BENIGN_WORDS]


def choose_benign(
    table: Table, column: str, classes: Sequence[str], given: Sequence[str], task: str
) -> list[str] | None:
    """The benign classes, folded. None for data that has no such class."""
    folded = [fold(name) for name in classes]
    if given:
        for name in given:
            if fold(name) not in folded:
                raise unknown(f"--benign class of the column {column!r}:", name, classes)
        return [fold(name) for name in given]
    if set(folded) <= _NO | _YES:
        return sorted(set(map(fold, _obvious_benign(column, sorted(_NO | _YES)))))
    found = _obvious_benign(column, classes)
    if len(found) > 1 and not table.known.name:
        raise InputError(
            f"In the column {column!r}, each of {listing(found)} could be the benign class. "
            "Name one or more with --benign."
        )
    attacks = [bool(_ATTACK_WORD.search(name)) for name in folded]
    coded = all(name.lstrip("-").isdigit() for name in folded)
    if found or all(attacks) or (table.known.labels and not coded and len(classes) == 1):
        return [fold(name) for name in found]
    of_traffic = any(_TRAFFIC_WORD.fullmatch(w) for name in table.columns for w in words(name))
    if task == "binary" and len(classes) > 1 and (any(attacks) or of_traffic):
        raise InputError(
            f"Cannot tell which class of the column {column!r} is benign: {listing(classes, 20)}. "
            "Name it with --benign. If none is, keep the classes as they are with --task attack."
        )
    return None


@dataclass(frozen=True)
class Labelling:
    """How the labels of the training data were read, so that later files are read alike."""

    task: str
    label: str | None  # None where whole files were labelled
    benign: list[str] | None  # folded; None if the data has no benign class
    benign_given: bool = False
    types: str | None = None  # a column that names the attacks more finely
    family: str | None = None  # and one that groups them

    def benign_rows(self, labels: pd.Categorical) -> np.ndarray:
        benign = set(self.benign or ())
        # A later file may say `normal` or 0 where the training file said `benign`.
        lenient = self.benign is not None and not self.benign_given
        if lenient and not benign & _YES:
            benign |= _NO
        return labels.isin(
            [
                name
                for name in labels.categories
                if fold(name) in benign or (lenient and key(name) in _BENIGN_WORDS)
            ]
        )

    def attack_types(self, labels: pd.Categorical, finer: pd.Categorical | None) -> pd.Categorical:
        """The finest name of each row: from `finer` for the attacks that it names."""
        if self.benign is None:
            return labels
        benign = self.benign_rows(labels)
        names, codes = list(labels.categories), labels.codes.astype(np.int32)
        if set(map(fold, names)) <= _NO | _YES:
            names, codes = [BENIGN, "attack"], np.where(codes < 0, -1, ~benign)
        if finer is not None:
            vague = _BENIGN_WORDS | {"", "none"}
            named = finer.isin([name for name in finer.categories if key(name) not in vague])
            codes = np.where(named & ~benign, finer.codes.astype(np.int32) + len(names), codes)
            names += list(finer.categories)
        numbered = pd.Categorical.from_codes(codes, pd.RangeIndex(len(names)))
        return _renamed(numbered, names).remove_unused_categories()

    def class_names(
        self, labels: pd.Categorical, types: pd.Categorical, known: Description
    ) -> pd.Categorical:
        """Each row's class in the task, missing where its label is."""
        if self.benign is None:
            return labels
        attack = ~self.benign_rows(labels)
        names: list[str] = ["attack"] * len(types.categories)
        if self.task != "binary":
            names = list(types.categories)
        if self.task == "family" and known.families:
            present = set(types[attack].dropna().unique())
            names = [_family(name, known) if name in present else BENIGN for name in names]
        codes = np.where(labels.codes < 0, -1, np.where(attack, types.codes, len(names)))
        numbered = pd.Categorical.from_codes(codes, pd.RangeIndex(len(names) + 1))
        return _renamed(numbered, [*names, BENIGN]).remove_unused_categories()


def _family(attack: str, known: Description) -> str:
    for family, members in known.families.items():
        if key(attack) in map(key, [family, *members]):
            return family
    raise InputError(
        f"The attack {attack!r} is in none of the families of {known.title} "
        f"({listing(known.families)}). Correct the label, or use --task binary or --task attack."
    )


def encode(names: pd.Categorical, classes: Sequence[str]) -> np.ndarray:
    """The position of each row's class in `classes`, or -1."""
    positions = {fold(name): at for at, name in enumerate(classes)}
    codes = [positions.get(fold(name), -1) for name in names.categories]
    return np.array([*codes, -1], np.int64)[names.codes]
