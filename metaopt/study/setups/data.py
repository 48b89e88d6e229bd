"""What selection and tuning share: a data set that is loaded, split and described."""

import ctypes
import logging
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from metaopt.core import InputError
from metaopt.core.identity import plain
from metaopt.data import Dataset, Split
from metaopt.problems.metrics import resolve_scorer
from metaopt.study import datasets
from metaopt.study.settings import groups
from metaopt.study.settings.groups import DataTable, declared
from metaopt.study.setups.base import Setup, merged


@dataclass
class _Loaded:
    """What is kept of a data set: its rows only while further splits need them."""

    name: str
    rows: tuple[Dataset, Dataset | None] | None
    has_test_file: bool
    first_split: Split | None
    description: dict[str, Any]
    digests: dict[str, Any]


class DataSetup(Setup):
    """A data set, whose test rows are split off before any problem is built."""

    default_folds: ClassVar[float]

    @cached_property
    def description(self) -> dict[str, Any]:
        return self._loaded.description | {"metric": plain(self.settings["metric"])}

    def unread(self, key: str) -> str | None:
        nested = self.settings["protocol"] == "nested"
        if key == "outer_folds" and not nested:
            return "it applies to the nested protocol"
        if key == "test_size" and nested:
            return "the nested protocol tests on each of its outer_folds in turn"
        if key == "test_size" and self._loaded.has_test_file:
            return "the data has a given test file"
        return super().unread(key)

    def identity(self) -> dict[str, Any]:
        own = {"before_split": self._before_split, "ban": self._banned(self.settings)}
        return super().identity() | self._loaded.digests | own

    def rules(self) -> dict[str, object]:
        settings, first = self.settings, self._loaded.first_split
        split = settings["split"]
        return {
            "every copy of a row counts": first and first.has_copies,
            "inner folds follow time": split == "time",
            "the rows that set max_fpr follow the split": split != "stratified"
            and settings["max_fpr"],
        }

    def release(self) -> None:
        super().release()
        self._loaded.rows = self._loaded.first_split = None

    def _problem_options(self, split: Split, settings: DataTable) -> dict[str, Any]:
        """The arguments that `FeatureSelection` and `Tuning` share."""
        return {
            "metric": settings["metric"],
            "size_weight": settings["size_weight"],
            "cv": settings["folds"] or self.default_folds,
            "seed": settings["seed"],
            "preprocess": tuple(settings["preprocess"]),
            "duplicates": split.duplicates,
            "row_groups": split.groups,
            "row_times": split.times,
        }

    def _constraints(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The constraints as the problems spell them."""
        own = {key: settings[key] for key in declared(groups.Constraints) if key != "ban"}
        return {"required": own.pop("require"), "banned": self._banned(settings), **own}

    def _banned(self, settings: Mapping[str, Any]) -> list[str]:
        ban = list(settings["ban"])
        if "shortcuts" not in ban or self._shortcuts is None:
            return ban
        shortcuts = [name for name in self._shortcuts if name not in settings["require"]]
        return [name for name in dict.fromkeys([*ban, *shortcuts]) if name != "shortcuts"]

    @cached_property
    def _shortcuts(self) -> list[str] | None:
        """What "shortcuts" stands for in `ban`. None if a feature has that name."""
        data = self._loaded.description
        if "shortcuts" in data["features"]:
            return None
        if "shortcuts" in self.settings["ban"] and not data["shortcuts"]:
            logging.getLogger("metaopt").warning("%s has no known shortcuts to ban.", self.title)
        return list(data["shortcuts"])

    def __getstate__(self) -> dict[str, Any]:
        # The setup that tunes a refit has no data of its own, and bans nothing.
        shortcuts = self._shortcuts if self.settings["ban"] else None
        return super().__getstate__() | {"_shortcuts": shortcuts}

    def _title(self) -> str:
        return self._loaded.name

    def _make_split(self, number: int) -> Split:
        loaded = self._loaded
        if number == 0 and loaded.first_split:
            return loaded.first_split
        assert loaded.rows
        return datasets.split_data(self._split_settings, *loaded.rows, number)

    @property
    def _before_split(self) -> list[str]:
        return list(merged(self.tables).get("before_split", ()))

    @property
    def _split_settings(self) -> DataTable:
        return self.settings | {"duplicates": "keep"} if self._before_split else self.settings

    @cached_property
    def _loaded(self) -> _Loaded:
        loaded = self._load()
        # glibc would keep the unsplit table's memory, as much again as the split's, to the end.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        return loaded

    def _load(self) -> _Loaded:
        settings, steps = self.settings, self._before_split
        data, test = datasets.load_data(settings)
        title = settings["name"] or data.name
        if settings["max_fpr"] and not data.has_benign and len(data.classes) > 2:
            raise InputError(f"{title} has no benign class for max_fpr. Name it, with benign.")
        one_split = settings["protocol"] == "holdout"
        if test is not None and (steps or not one_split or settings["split"] != "stratified"):
            raise InputError(
                f"{title} has a given test file, so it takes no other split or protocol. "
                "Name the training file alone to split that."
            )
        whole = datasets.preprocessed_whole(data, steps, settings) if steps else data
        split = datasets.split_data(self._split_settings, whole, test, 0)
        return _Loaded(
            data.name,
            None if one_split else (whole, test),
            test is not None,
            split,
            datasets.describe_data(data, test, split, steps),
            datasets.data_digests(data, test, settings["split"]),
        )


def labels_for_metric(train: Dataset, settings: DataTable) -> Any:
    """The classes by name, for messages. A scorer gets `y`, in which an attack is positive."""
    return train.y if resolve_scorer(settings["metric"]) else train.labels
