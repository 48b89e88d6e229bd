"""Decides whether a study continues the one in a store. It may add to it, and change nothing."""

import contextlib
import importlib.metadata
import platform
from typing import Any

from metaopt.core import InputError
from metaopt.study.case import Case
from metaopt.study.config import Settings, StudyConfig
from metaopt.study.plain import plain
from metaopt.study.store import Store

_LIBRARIES = "metaopt-ids numpy numba scipy scikit-learn pandas lightgbm optuna pymoo deap torch"


def reconcile(store: Store, config: StudyConfig, cases: list[Case]) -> None:
    """Refuse a different study, naming the difference; otherwise record this one."""
    new = {case.name: _identity(case) for case in cases}
    old = store.fact("identity", {})
    outcomes = store.outcomes()
    differences, mended = [], set()
    if old and (command := store.fact("settings")["command"]) != config.command:
        differences.append(f"it was made by {command}, not {config.command}")
    if store.fact("search"):
        differences.append("it was made by minimize")
    for name, before in old.items():
        if name not in new:
            differences.append(f"its data is {name}, not {' and '.join(new)}")
            continue
        differences += _changes(before["settings"], new[name]["settings"])
        for part in ("methods", "detectors"):
            was, now = before[part], new[name][part]
            may_leave_out = part == "methods" and config.command == "compare"
            if was.keys() - now.keys() and not may_leave_out:
                differences.append(f"its {part} are {', '.join(was)}, not {', '.join(now)}")
            for label in [label for label in was.keys() & now.keys() if was[label] != now[label]]:
                states = {each["status"] for key, each in outcomes.items() if key.method == label}
                if part == "methods" and states == {"failed"}:
                    mended.add(label)
                else:
                    differences.append(f"the code or settings of {label} have changed")
            new[name][part] = was | now
    if differences:
        folder = store.path.parent if store.path else "The store"
        raise InputError(
            f"{folder} holds a different study: {'; '.join(dict.fromkeys(differences))}. "
            "Use another folder."
        )
    for label in mended:
        store.discard(label)
    store.set_facts(
        identity=new,
        settings=_settings(config, cases),
        datasets={case.name: case.facts for case in cases},
        versions=_versions(store),
    )


def _identity(case: Case) -> dict[str, Any]:
    return {
        "settings": case.identity,
        "methods": {label: plain(method.identity()) for label, method in case.methods.items()},
        "detectors": plain(case.detectors),
    }


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    hashes = ("data", "test data", "problem")
    return [
        f"the {key} has changed"
        if key in hashes
        else f"{key} was {old[key]!r}, and is now {new[key]!r}"
        for key in new
        if key in old and old[key] != new[key]
    ]


def _settings(config: StudyConfig, cases: list[Case]) -> dict[str, Any]:
    """The settings to report: the study's own, and the first data set's in full."""
    first = cases[0]
    settings = {key: plain(getattr(first.config, key)) for key in Settings.model_fields}
    return settings | {
        "name": config.name or ", ".join(case.name for case in cases),
        "command": config.command,
        "runs": config.runs,
        "reference": config.reference,
        "methods": list(first.methods),
        "detectors": list(first.detectors),
    }


def _versions(store: Store) -> dict[str, str]:
    """Each library's version; all of them, where a study was resumed under another."""
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    for library, earlier in store.fact("versions", {}).items():
        used = [*earlier.split(", "), *filter(None, [versions.get(library)])]
        versions[library] = ", ".join(dict.fromkeys(used))
    return versions
