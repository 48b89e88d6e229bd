"""A setup is one data set of a study with its settings. Each kind builds its own problem."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from metaopt.core import DEFAULT_BUDGET, Problem
from metaopt.core.identity import plain
from metaopt.data import Split
from metaopt.data.reading.costs import read_costs
from metaopt.methods import Method, name_methods
from metaopt.methods.frontier.judge import Judge
from metaopt.study.settings import groups
from metaopt.study.settings.groups import DataTable, declared, with_defaults

DEFAULT_SOLVERS = ("auto", "ga", "ics-fso", "hhfa", "ipso", "random")
# They say what runs, and change no result of what has run.
_NOT_IN_IDENTITY = ("methods", "detectors", "baselines", "centre_bias")
KINDS: "list[type[Setup]]" = []
"""Every class of setup that names a kind."""


@dataclass(eq=False)
class Setup(ABC):
    """One data set or test function, with the settings that hold for it.

    Attributes
    ----------
    tables : tuple of dict
        The tables of settings as they were given; a later one overrides an earlier one.
    named_after : Setup, optional
        The setup that this one varies, whose title it shares.
    suffix : str
        What its name adds to the title.
    """

    tables: tuple[Mapping[str, Any], ...]
    named_after: "Setup | None" = None
    suffix: str = ""
    _split: tuple[int, Split | None, Problem] | None = field(default=None, init=False, repr=False)

    kind: ClassVar[str]
    """What `Method.needs` calls this kind of problem."""
    does: ClassVar[str]
    """What a study of this kind does, for messages."""
    groups: ClassVar[tuple[type, ...]]
    """The groups of settings that it reads."""
    default_methods: ClassVar[tuple[str, ...]] = DEFAULT_SOLVERS
    baselines: ClassVar[tuple[str, ...]] = ("random",)
    default_budget: ClassVar[int] = DEFAULT_BUDGET

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS.append(cls)

    @classmethod
    def reads(cls) -> list[str]:
        return [key for group in cls.groups for key in declared(group)]

    @cached_property
    def settings(self) -> DataTable:
        """Every setting. Those that this kind does not read have their defaults."""
        given = merged(self.tables)
        own = {
            key: given[key]
            for key in (*self.reads(), "source", "name")
            if given.get(key) is not None
        }
        if not own.keys() & {"budget", "iterations", "timeout"}:
            own["budget"] = self.default_budget
        if isinstance(own.get("costs"), str | Path):
            own["costs"] = read_costs(own["costs"])
        return with_defaults(DataTable, own)

    @property
    def title(self) -> str:
        return (
            self.named_after.title if self.named_after else self.settings["name"] or self._title()
        )

    @cached_property
    def name(self) -> str:
        """What the store and the report call it."""
        return self.title + self.suffix

    @property
    def named_methods(self) -> dict[str, Any]:
        return name_methods(self.settings["methods"] or self.default_methods)

    @property
    def default_detectors(self) -> Sequence[Any]:
        return ()

    def variants(self) -> "list[Setup]":
        """Itself, and the further setups that its settings ask for."""
        return [self]

    def method(self, method: Method) -> Method:
        """A method as it runs under these settings."""
        return method

    def judges(self, split: Split | None, refits: Sequence[Any]) -> list[Judge]:
        """What scores subsets with the first of the refits' detectors, where a pick needs that."""
        return []

    def unread(self, key: str) -> str | None:
        """Why nothing here reads a setting, or None if something does."""
        if key in self.reads() or key in (*declared(groups.Limits), "refits"):
            return None
        uses = " or ".join(kind.does for kind in KINDS if key in kind.reads())
        return f"it applies to a study that {uses}, and this one {self.does}" if uses else None

    def shown_settings(self) -> dict[str, Any]:
        """The settings that this kind reads, as JSON holds them."""
        settings: Mapping[str, Any] = self.settings
        return {
            key: plain(settings[key]) for key in self.reads() if key not in declared(groups.Files)
        }

    def identity(self) -> dict[str, Any]:
        """All that decides the results, apart from which methods and detectors run."""
        settings = self.shown_settings().items()
        return {"kind": self.kind} | {k: v for k, v in settings if k not in _NOT_IN_IDENTITY}

    def rules(self) -> dict[str, object]:
        """Each change to the protocol since the first release, and whether it applies here."""
        return {}

    def on_split(self, number: int) -> tuple[Split | None, Problem]:
        """A split, counted from 0, and the problem on its training rows. The last one is kept."""
        if not self._split or self._split[0] != number:
            split = self._make_split(number)
            self._split = number, split, self.problem(split)
        return self._split[1:]

    def release(self) -> None:
        """Free the split and the problem, once nothing is left to run."""
        self._split = None

    @abstractmethod
    def problem(self, split: Split | None, **overrides: Any) -> Problem:
        """The problem on a split's training rows, with some settings replaced."""

    @cached_property
    @abstractmethod
    def description(self) -> dict[str, Any]:
        """Its entry in `Study.datasets`."""

    @abstractmethod
    def _title(self) -> str: ...

    def _make_split(self, number: int) -> Split | None:
        return None

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker is sent the split or the problem once, and then settings alone."""
        sources = dict.fromkeys(("source", *declared(groups.Files)))
        return {"settings": {**self.settings, **sources}}


def merged(tables: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for table in tables for key, value in table.items()}
