"""The options that commands share. Each becomes the study setting of the same name."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Group = dict[str, Any]


def option(kind: Any, help: str, *flags: str, metavar: str | None = None) -> Any:
    return Annotated[
        kind | None, typer.Option(*flags, help=help, metavar=metavar, show_default=False)
    ]


def names(help: str, metavar: str = "A,B") -> Any:
    """Names separated by commas; the option may also be given several times."""
    return option(list[str], help, metavar=metavar)


Data = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA", show_default=False, help="Files, a folder, or a name from `metaopt list`."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

READING: Group = {
    "test": option(list[str], "A test file, in place of a split.", metavar="FILE"),
    "label": option(str, "The label column.", metavar="COLUMN"),
    "benign": names("The label values that mean benign."),
    "task": option(str, "binary (default), family or attack."),
    "benign_data": option(list[str], "A file of unlabelled benign flows.", metavar="FILE"),
    "attack_data": option(list[str], "A file of unlabelled attack flows.", metavar="FILE"),
    "keep": names("Columns to use although they look like identifiers."),
    "drop": names("Columns to set aside."),
    "categorical": names("Columns to read as categories although they hold numbers."),
    "separator": option(str, "The cell separator, where it is ambiguous."),
    "decimal": option(str, "The decimal mark, where it is ambiguous."),
    "encoding": option(str, "The text encoding, where it is ambiguous."),
    "sample": option(int, "Use this many stratified rows."),
}
PROTOCOL: Group = {
    "split": option(str, "stratified (default), time or group:COLUMN."),
    "test_size": option(float, "The share of rows held out (0.2)."),
    "duplicates": option(str, "once (default): repeats of a row count once; or keep."),
    "preprocess": names("Steps fitted inside each fold; see `metaopt list`."),
    "folds": option(float, "Inner folds (3), or a validation share (0.2 when tuning)."),
    "metric": option(
        str, "balanced_accuracy (default), accuracy, f1, macro_f1, mcc or accuracy-f1-specificity."
    ),
    "size_weight": option(float, "The weight of the subset's size in the fitness (0.01)."),
    "objectives": names("For Pareto fronts: error,size or missed,false_alarms,size."),
    "max_fpr": option(float, "Set the alarm threshold for this false-alarm rate."),
}
CONSTRAINTS: Group = {
    "require": names("Features that every subset has."),
    "ban": names("Features that no subset has."),
    "min_features": option(int, "The fewest features."),
    "max_features": option(int, "The most features."),
    "n_features": option(int, "Exactly this many features."),
    "group": option(list[str], "Columns chosen together. Repeatable.", metavar="NAME=A,B"),
    "costs": option(str, "A table of feature and cost, in place of the count.", metavar="FILE"),
    "start": option(list[str], "A subset to start from. Repeatable.", metavar="A,B"),
}
LIMITS: Group = {
    "budget": option(int, "Candidates in a run, repeats included (1500; 50 when tuning)."),
    "iterations": option(int, "Iterations after the first population."),
    "timeout": option(float, "Seconds for each search."),
    "population": option(int, "Agents, for every solver that has a population."),
    "seed": option(int, "The seed of the split and of the first run (0)."),
}
TUNING: Group = {
    "space": option(str, "A built-in space; for the CNN, paper or wide."),
    "with_features": option(bool, "Search the features too.", "--with-features"),
    "tune_rows": option(int, "The most rows that the search trains on (20000)."),
    "fitness": option(str, "A paper's fitness: hhfa-cnn, hh-svm or hhipso-svm."),
}
MODEL: Group = {"model": option(str, "The search's model: tree (default); see `metaopt list`.")}
RUNNING: Group = {
    "out": option(str, "The folder for the store and the report; resumes there.", metavar="DIR"),
    "jobs": option(int, "Cores to use (all)."),
    "scheduler": option(str, "A Dask scheduler to run on.", metavar="ADDRESS"),
}
SEARCH = (READING, PROTOCOL, CONSTRAINTS, LIMITS, RUNNING)

_LISTS = (
    "benign",
    "keep",
    "drop",
    "categorical",
    "preprocess",
    "objectives",
    "require",
    "ban",
    "methods",
    "detector",
)


def shared(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives those that were used as `**settings`."""
    options = {name: kind for group in groups for name, kind in group.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in options}
            command(**arguments, **_settings(given))

        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return wrapper

    return decorate


def one_or_many(paths: list[str] | None) -> Any:
    return paths[0] if paths and len(paths) == 1 else paths or None


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    from metaopt.core import InputError, split_list

    settings = {name: value for name, value in given.items() if value not in (None, [])}
    for name in settings.keys() & _LISTS:
        settings[name] = [each for text in settings[name] for each in split_list(text)]
    if "test" in settings:
        settings["test"] = one_or_many(settings["test"])
    if "start" in settings:
        settings["starts"] = settings.pop("start")
    for text in settings.pop("group", []):
        name, _, columns = text.partition("=")
        if not columns:
            raise InputError(f"Write a group as NAME=A,B, not {text!r}.")
        settings.setdefault("groups", {})[name] = columns
    return settings
