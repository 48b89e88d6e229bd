"""From the cells of a label column to the classes of a task."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.known import KnownDataset
from metaopt.data.names import key, listing, tidy, words
from metaopt.data.reading.categories import from_names, merge_spellings, used_codes
from metaopt.data.reading.numbers import MISSING, canonical
from metaopt.data.reading.raw_column import RawColumn

TASKS = ("binary", "family", "attack")
BENIGN = "benign"
_BENIGN_WORDS = {
    *("benign", "benigntraffic", "normal", "normaltraffic", "legitimate", "legit"),
    *("noattack", "nonattack", "notattack"),
}
ATTACK_WORD = re.compile(
    r"attack|anomal|malicious|malware|intrusion|d?dos\b|scan|probe|botnet|brute|exploit|flood"
)
_UNNAMED = {"", "none"}
_UNLABELLED = {text.casefold() for text in MISSING} - {"none", "na"}  # these two may be names
NO, YES = {"0", "false", "no"}, {"1", "true", "yes"}
FLAG_VALUES = NO | YES | {"t", "f"}
# CICFlowMeter fills its label column with one of the first two.
_PLACEHOLDERS = {"needmanuallabel", "nolabel", "unlabeled", "unlabelled"}
# CIC-IDS-2017's dash, as its copies have mangled it.
_DASH = re.compile("ï¿½|[\ufffd\x96–—]")


def _clean_label(text: str) -> str:
    text = tidy(unicodedata.normalize("NFKC", _DASH.sub("-", text))).removesuffix(".")
    return "" if key(text) in _PLACEHOLDERS or text == "<none>" else text


def class_key(name: object) -> str:
    """A key for a class's name that ignores case and padding, but not signs: -1 is not 1."""
    return canonical(_clean_label(str(name))).casefold()


def is_code(name: str) -> bool:
    """Whether a class is a whole number, and not a name."""
    return name.removeprefix("-").isdecimal()


def read_labels(column: RawColumn, notes: Counter[str] | None = None) -> pd.Categorical:
    """A column's classes, each under its commonest spelling."""
    labels, changed = merge_spellings(column.categories(_clean_label), lambda name: True)
    if notes is not None:
        notes["Labels in another letter case, merged"] += changed
    keys = set(map(class_key, labels.categories))
    # Beside a benign class, any other would count as an attack.
    if any(map(sounds_benign, keys)) or (keys & NO and keys & YES):
        unlabelled = [name for name in labels.categories if class_key(name) in _UNLABELLED]
        return labels.remove_categories(unlabelled) if unlabelled else labels
    return labels


def relabelled(
    labels: pd.Categorical, known: KnownDataset, benign: Collection[str], notes: Counter[str]
) -> pd.Categorical:
    """The labels as their data set means them. The user's `benign` class keys come first."""
    names, counts = list(labels.categories), labels.value_counts().tolist() if known.relabel else []
    for pattern, new in known.relabel.items():
        spelled = next((name for name in names if name.casefold() == new.casefold()), new)
        found = {
            name: count
            for name, count in zip(names, counts, strict=True)
            if re.fullmatch(pattern, name, re.IGNORECASE) and class_key(name) not in benign
        }
        if found and not (benign and sounds_benign(new)):
            names = [spelled if name in found else name for name in names]
            fate = f"read as {spelled!r}" if new else "taken as unlabelled"
            notes[f"Rows of {listing(found, 4)} {fate}"] += sum(found.values())
    return labels if names == list(labels.categories) else from_names(labels.codes, names)


def _rows_of(labels: pd.Categorical, wanted: Callable[[str], bool]) -> np.ndarray:
    return np.array([*map(wanted, labels.categories), False]).take(labels.codes)


def sounds_benign(name: str) -> bool:
    parts = set(words(name))
    plain = parts & {"benign", "normal"} and parts.isdisjoint(("not", "non", "no"))
    return key(name) in _BENIGN_WORDS or bool(plain and not ATTACK_WORD.search(name.lower()))


@dataclass(frozen=True)
class Labelling:
    """How the labels of the training data were read, so that later files are read alike."""

    task: str
    label: str | None  # None where whole files were labelled
    benign: list[str] | None  # class keys; None if the data has no benign class
    benign_given: bool = False
    types: str | None = None  # a column that names the attacks more finely
    family: str | None = None  # and one that groups them

    @property
    def given(self) -> list[str]:
        """The benign classes, if the user named them."""
        return (self.benign or []) if self.benign_given else []

    def is_benign(self, name: str) -> bool:
        benign = set(self.benign or ())
        # A later file may say `normal` or 0 where the training file said `benign`.
        lenient = self.benign is not None and not self.benign_given
        if lenient and not benign & YES:
            benign |= NO
        return class_key(name) in benign or (lenient and sounds_benign(name))

    def benign_rows(self, labels: pd.Categorical) -> np.ndarray:
        return _rows_of(labels, self.is_benign)

    def attack_types(self, labels: pd.Categorical, finer: pd.Categorical | None) -> pd.Categorical:
        """The finest name of each row: from `finer` for the attacks that it names."""
        if self.benign is None:
            return labels
        benign = self.benign_rows(labels)
        names, codes = list(labels.categories), labels.codes.astype(np.int32)
        if set(map(class_key, names)) <= NO | YES:
            names, codes = [BENIGN, "attack"], np.where(codes < 0, -1, ~benign)
        if finer is not None:
            is_named = _rows_of(
                finer, lambda name: not sounds_benign(name) and key(name) not in _UNNAMED
            )
            codes = np.where(
                is_named & ~benign & (codes >= 0), finer.codes.astype(np.int32) + len(names), codes
            )
            names += list(finer.categories)
        return from_names(codes, names)

    def class_names(
        self, labels: pd.Categorical, types: pd.Categorical, known: KnownDataset
    ) -> pd.Categorical:
        """Each row's class in the task, missing where its label is."""
        if self.benign is None:
            return labels
        attack = ~self.benign_rows(labels)
        names: list[str] = ["attack"] * len(types.categories)
        if self.task != "binary":
            names = list(types.categories)
        if self.task == "family" and known.families:
            used = used_codes(types.codes[attack], len(names))
            names = [_family(name, known) if used[at] else name for at, name in enumerate(names)]
        codes = np.where(attack, types.codes, np.int32(len(names)))
        codes[labels.codes < 0] = -1
        return from_names(codes, [*names, BENIGN])


def _family(attack: str, known: KnownDataset) -> str:
    if family := known.family(attack):
        return family
    raise InputError(
        f"The attack {attack!r} is in none of the families of {known.title} "
        f"({listing(known.families)}). Correct the label, or use --task binary or --task attack."
    )


def encode(names: pd.Categorical, classes: Sequence[str]) -> np.ndarray:
    """The position of each row's class in `classes`: their number for another, and -1 for none."""
    positions = {class_key(name): at for at, name in enumerate(classes)}
    codes = [positions.get(class_key(name), len(classes)) for name in names.categories]
    return np.array([*codes, -1], np.int64).take(names.codes)
