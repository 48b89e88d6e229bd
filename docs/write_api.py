"""Writes api.md from the public names' signatures and docstrings: `make api`."""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from metaopt.core.discovery import SOLVERS
from metaopt.filters import EXTRACTORS, FILTERS

PAGE = Path(__file__).with_name("api.md")

OPENING = """\
# API reference

Every public name, by task. `help(name)` explains it in full, with the keywords that `…` stands for;
those of `select`, `compare` and `tune` are the [settings](settings.md).
`make api` writes this page."""

# A heading, its manual pages, and its modules with their names. "*" is every name of the module's
# `__all__` that no section lists.
SECTIONS = {
    "Run a study": (
        "studies commands",
        {"": "select compare tune run predict open_study merge Study"},
    ),
    "Load and split data": (
        "data protocol",
        {"": "load Dataset", "data": "*", "data.audit": "audit", "data.preprocessing": "make_step"},
    ),
    "Search": ("search", {"": "minimize Result Search *"}),
    "Built-in problems": (
        "feature-selection models detectors",
        {
            "problems": "*",
            "problems.halving_search": "halving_search",
            "problems.tuning_spaces": "SPACES",
        },
    ),
    "Built-in solvers": ("solvers auto", {"solvers": "*"}),
    "Write a solver": (
        "guides/solver",
        {
            "": "Solver Run Steps",
            "solvers": "ContinuousSolver",
            "testing": "check_solver centre_bias",
            "operators": "*",
        },
    ),
    "Filters and extractors": ("filters", {"filters": "*"}),
    "Detectors": ("detectors", {"detectors": "*"}),
    "Plots, tables and statistics": (
        "reports",
        {"report": "*", "study.metrics": "from_confusion"},
    ),
    "Other libraries": (
        "integrations",
        {
            "": "FeatureSelector",
            "integrations.optuna": "*",
            "integrations.pymoo": "*",
            "integrations.deap": "*",
            "solvers.bridges": "*",
        },
    ),
    "Errors": ("", {"": "InputError SearchFailed SolverError"}),
}

# These have no docstring of their own to read.
DESCRIPTIONS = {
    "BENCHMARKS": "The test functions, by name.",
    "DETECTORS": "The detectors' classes, by name.",
    "EXTRACTORS": "The extractors' classes, by name.",
    "FILTERS": "The filters' classes, by name.",
    "KNOWN": "The known data sets, by name.",
    "METRICS": "The metrics that a search can maximise, by name.",
    "MODELS": "The compiled wrapper models, by name.",
    "S_SHAPED": "The transfer functions that set a bit, by name.",
    "SPACES": "The built-in hyperparameter spaces.",
    "STEPS": "The preprocessing steps, by name.",
    "Steps": "The type of `Solver.search`: it yields batches of points, and is sent their fitness.",
    "TRANSFERS": "All transfer functions, by name.",
    "V_SHAPED": "The transfer functions that flip a bit, by name.",
}

# These classes' members get a line each. Those of other classes are only named.
EXPLAINED = {"Study", "Result", "Run"}
# The tables of solvers.md and filters.md describe these classes.
REGISTERED = {registry[name] for registry in (SOLVERS, FILTERS, EXTRACTORS) for name in registry}


def reference() -> str:
    """The whole page. A name that two modules export stands once."""
    shown = {
        (name, id(getattr(_module(path), name)))
        for _, modules in SECTIONS.values()
        for path, names in modules.items()
        for name in names.split()
        if name != "*"
    }
    blocks = [OPENING]
    for heading, (pages, modules) in SECTIONS.items():
        blocks.append(f"## {heading}")
        if pages:
            blocks.append(f"See {', '.join(map(_link, pages.split()))}.")
        for path, listed in modules.items():
            module, names = _module(path), listed.removesuffix("*").split()
            for name in module.__all__ if listed.endswith("*") else []:
                if (key := (name, id(getattr(module, name)))) not in shown:
                    shown.add(key)
                    names.append(name)
            blocks += [f"### `{module.__name__}`", _listing(module, names)]
    return "\n\n".join(blocks) + "\n"


def _module(path: str) -> Any:
    return importlib.import_module(f"metaopt.{path}".rstrip("."))


def _link(page: str) -> str:
    title = (PAGE.parent / f"{page}.md").read_text("utf-8").partition("\n")[0]
    return f"[{title.removeprefix('# ')}]({page}.md)"


def _listing(module: Any, names: list[str]) -> str:
    families: dict[str, list[str]] = {}
    lines = []
    for name in sorted(names, key=DESCRIPTIONS.__contains__):
        value = getattr(module, name)
        if family := _family(value):
            families.setdefault(family, []).append(f"`{name}`")
        else:
            lines += _entry(name, value)
    named = [f"- {family}: {', '.join(members)}." for family, members in families.items()]
    return "\n".join(named + lines)


def _family(value: Any) -> str:
    """The heading of a group of like things, which are only named; or else nothing."""
    if inspect.isclass(value) and value in REGISTERED:
        return "The classes behind those tables"
    home = getattr(value, "__module__", "")
    if home.startswith("metaopt.report.plots."):
        return "Plots"
    return home.rpartition(".")[2].capitalize() if home.startswith("metaopt.operators.") else ""


def _entry(name: str, value: Any) -> Iterator[str]:
    if name in DESCRIPTIONS:
        yield f"- `{name}`: {DESCRIPTIONS[name]}"
        return
    if not ((inspect.isclass(value) or inspect.isroutine(value)) and value.__doc__):
        raise SystemExit(f"{name} needs a docstring, or a line in DESCRIPTIONS of {__file__}.")
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    signature = "" if is_error else _signature(value)
    yield f"- `{name}{signature}`{_summary(value)}"
    members = dict(_members(value)) if inspect.isclass(value) else {}
    if name in EXPLAINED:
        yield from (_member_line(*member) for member in members.items())
    elif members:
        yield f"  - {', '.join(f'`.{member}`' for member in members)}"


def _member_line(name: str, member: Any) -> str:
    signature = _signature(member) if callable(member) else ""
    return f"  - `.{name}{signature}`{_summary(member)}"


def _members(owner: type) -> Iterator[tuple[str, Any]]:
    """Its methods and properties, without overrides that have nothing of their own to say."""
    for name, member in vars(owner).items():
        if re.fullmatch(r"_.*|set_\w+_request", name):  # scikit-learn adds the second kind
            continue
        is_property = isinstance(member, property | cached_property)
        if not (is_property or inspect.isfunction(member) or isinstance(member, classmethod)):
            continue
        member = getattr(owner, name)
        if member.__doc__ or not any(hasattr(base, name) for base in owner.__mro__[1:]):
            yield name, member


def _signature(function: Any) -> str:
    """The parameters that may be given by position, and … for the others."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    shown = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    words = [p.name if p.default is p.empty else f"{p.name}={_default(p)}" for p in shown]
    return f"({', '.join(words + ['…'] * (len(shown) < len(parameters)))})"


def _default(parameter: inspect.Parameter) -> str:
    return "…" if "<" in repr(parameter.default) else repr(parameter.default)


def _summary(value: Any) -> str:
    """The docstring's first paragraph, on one line."""
    text = " ".join(re.split(r"\n\s*\n", value.__doc__ or "")[0].split())
    return f": {text}" if text else ""


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
