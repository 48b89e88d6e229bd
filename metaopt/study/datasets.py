"""The data that a study's settings name: loaded, split, described and digested."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from metaopt.core import InputError
from metaopt.data import Dataset, Preparation, Split, given, holdout, load_pair, outer_folds
from metaopt.data.audit import audit
from metaopt.data.splitting.repeats import Repeats
from metaopt.data.splitting.splits import group_column
from metaopt.study.results import LEAK
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import DataTable, Reading, declared, with_defaults


def load_data(settings: DataTable, **options: Any) -> tuple[Dataset, Dataset | None]:
    """The data and its given test rows, if it has any."""
    keys = *declared(Reading), "benign_data", "attack_data"
    options |= {key: value for key, value in settings.items() if key in keys and value}
    return load_pair(settings["source"], settings["test"], seed=settings["seed"], **options)


def inspect_data(source: Any, **settings: Any) -> dict[str, Any]:
    """What was read, and its audit, for JSON. Data with one class or no label will do too."""
    table = checked(DataTable, settings | {"source": source})
    data, test = load_data(with_defaults(DataTable, table), unlabelled=True)
    types = data.attack_types
    return audit(data, test).to_dict() | {
        "name": data.name,
        "test_rows": None if test is None else len(test),
        "attack_types": {} if types is None else types.value_counts().to_dict(),
        "set_aside": data.set_aside,
        "shortcuts": data.shortcuts,
        "notes": _notes(data, test),
    }


def split_data(settings: DataTable, data: Dataset, test: Dataset | None, number: int) -> Split:
    """The split of this number, counted from 0, under the study's protocol."""
    if test is not None:
        return given(data, test, duplicates=settings["duplicates"])
    rules: dict[str, Any] = {"by": settings["split"], "duplicates": settings["duplicates"]}
    if settings["protocol"] != "nested":
        seed = settings["seed"] + number
        return holdout(data, test_size=settings["test_size"], seed=seed, **rules)
    rounds, fold = divmod(number, settings["outer_folds"])
    seed = settings["seed"] + rounds
    splits = outer_folds(data, settings["outer_folds"], seed=seed, **rules)
    return next(islice(splits, fold, None))


def preprocessed_whole(data: Dataset, steps: Sequence[str], settings: DataTable) -> Dataset:
    """The leak of some papers: the table without its copies, and preprocessed before any split."""
    if "one-hot" in steps:
        raise InputError("one-hot always runs last, so it belongs in preprocess, not before_split.")
    data = data.take(Repeats(data.X, data.y, settings["duplicates"]).rows)
    X, y = Preparation(steps, settings["seed"]).fit_resample(data.X, data.y)
    return replace(data, X=X, y=y, attack_types=None, identifiers=pd.DataFrame(), time=None)


def describe_data(
    data: Dataset, test: Dataset | None, split: Split, before_split: Sequence[str]
) -> dict[str, Any]:
    """What a report says about the data: an entry of `Study.datasets`."""
    findings = audit(data, test).to_dict()["findings"]
    if before_split:
        text = (
            f"This protocol leaks: {', '.join(before_split)} ran on the whole table before the "
            "split, so the test rows shaped the training rows, and may hold rows that a sampler "
            "made."
        )
        findings.insert(0, {"kind": LEAK, "text": text, "serious": True})
    return {
        "rows": len(data),
        "train_rows": len(split.train),
        "test_rows": len(split.test),
        "features": list(data.X.columns),
        "classes": data.class_counts(),
        "has_benign": data.has_benign,
        "synthetic": data.synthetic,
        "planted": data.planted,
        "set_aside": data.set_aside,
        "shortcuts": data.shortcuts,
        "notes": [*_notes(data, test), *split.notes],
        "findings": findings,
        "citation": data.citation,
    }


def data_digests(data: Dataset, test: Dataset | None, split: str) -> dict[str, str | None]:
    """A digest of each part of the data that has a say in the results."""
    grouped_by = split.removeprefix("group:") if split.startswith("group:") else None
    return {
        "data": data.fingerprint(),
        "test data": None if test is None else test.fingerprint(),
        "column of attack types": _digest(data.attack_types),
        "test data's column of attack types": None if test is None else _digest(test.attack_types),
        "column of times": _digest(data.time) if split == "time" else None,
        "column of groups": _digest(group_column(data, grouped_by)) if grouped_by else None,
    }


def _digest(values: pd.Series | None) -> str | None:
    if values is None:
        return None
    return hashlib.sha256(
        pd.util.hash_pandas_object(values, index=False).to_numpy().data
    ).hexdigest()


def _notes(data: Dataset, test: Dataset | None) -> list[str]:
    return [*data.notes, *(f"Test data: {note}" for note in (test.notes if test else ()))]
