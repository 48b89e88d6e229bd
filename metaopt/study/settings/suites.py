"""A source that stands for several data sets or functions expands to a table for each."""

from collections import Counter
from pathlib import Path
from typing import Any

from metaopt.core import FunctionProblem, InputError, Problem, parse_spec
from metaopt.data import Dataset
from metaopt.data.uci import UCI, uci_name
from metaopt.problems.benchmarks import BENCHMARKS
from metaopt.problems.suites import SUITES
from metaopt.study.folder import holds_store
from metaopt.study.settings.groups import StudyTable

_Members = list[tuple[str, Any]]


def names_a_function(source: Any) -> bool:
    """Whether a source is the spec of a test function or of a suite of them, and no file."""
    named = isinstance(source, str) and source.partition("(")[0] in (*BENCHMARKS, *SUITES)
    return named and not _is_path(source)


def _is_path(name: str) -> bool:
    """A folder that holds a study is an earlier run's --out, and not data."""
    return Path(name).exists() and not holds_store(name)


def with_suites(study: StudyTable) -> StudyTable:
    """The study with a `[[data]]` table for each member of a suite, list or dict."""
    whole: Any = {**study, "data": []}
    for table in study["data"]:
        source, prefix = table.get("source"), table.get("name")
        members = _members(source)
        if members is None:
            whole["data"].append(table)
            continue
        if study.get("command", "compare") != "compare" and len(members) > 1:
            raise InputError(f"That names {len(members)} data sets. Use compare, or name one.")
        if isinstance(source, str) and len(study["data"]) == 1:
            whole.setdefault("name", source)
        counts, seen = Counter(name for name, _ in members), Counter[str]()
        for name, member in members:
            if callable(member) and not isinstance(member, Problem):
                if study.get("space") is None:
                    raise InputError(f"The function {name} needs a space=, or a FunctionProblem.")
                member = FunctionProblem(member, study["space"])
                whole.pop("space", None)
            seen[name] += 1
            number = f" {seen[name]}" if counts[name] > 1 else ""
            named = prefix if prefix and len(members) == 1 else f"{prefix or ''} {name}{number}"
            whole["data"].append({**table, "source": member, "name": named.strip()})
    return whole


def _members(source: Any) -> _Members | None:
    """The name and the source of each member. None for one data set, in however many files."""
    if isinstance(source, dict):
        return [(str(name), member) for name, member in source.items()]
    if isinstance(source, list | tuple) and source:
        parts = [_members(each) or _alone(each) for each in source]
        if any(parts):  # then a file among them is a data set of its own
            parts = [part or _file(each) for part, each in zip(parts, source, strict=True)]
        return [member for part in parts for member in part or ()] if all(parts) else None
    if callable(source) and not isinstance(source, Problem):
        return _alone(source)
    if not isinstance(source, str):
        return None
    if source == "uci" and not _is_path(source):
        return [(name, f"uci/{name}") for name in UCI]
    if not names_a_function(source) or (name := parse_spec(source)[0]) not in SUITES:
        return None
    settings = parse_spec(source)[1]
    numbers = settings.pop("function", list(range(1, SUITES[name].size + 1)))
    rest = "".join(f", {key}={value!r}" for key, value in settings.items())
    numbers = numbers if isinstance(numbers, list) else [numbers]
    return [(f"{name} F{number}", f"{name}(function={number}{rest})") for number in numbers]


def _file(source: Any) -> _Members | None:
    return [(Path(source).name, source)] if isinstance(source, str | Path) else None


def _alone(source: Any) -> _Members | None:
    """A member that cannot be joined to others as a file's rows can."""
    if isinstance(source, Problem | Dataset) or callable(source):
        function = getattr(source, "function", source)
        name = getattr(source, "name", None) or getattr(function, "__name__", type(source).__name__)
        return [(str(name).replace("<lambda>", "function"), source)]
    if names_a_function(source):
        return [(source, source)]
    return [(name, source)] if (name := uci_name(source)) else None
