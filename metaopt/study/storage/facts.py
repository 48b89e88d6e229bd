"""What a store records of its study besides the runs: its settings, methods and versions."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Collection, Mapping, Set
from pathlib import Path
from typing import Any

from metaopt.core.identity import plain
from metaopt.study.folder import holds_store
from metaopt.study.plan import (
    Job,
    added_baselines,
    by_setup,
    first_runs,
    method_specs,
    refits_of,
    sweeps_of,
)
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import StudyTable, Style, with_defaults
from metaopt.study.settings.study_file import storable_spec
from metaopt.study.settings.sweeps import Sweeps
from metaopt.study.setups.base import Setup
from metaopt.study.storage.store import Store

_LIBRARIES = "metaopt-ids numpy numba scipy scikit-learn pandas lightgbm optuna pymoo deap torch"
_LIBRARIES += " mealpy niapy ioh"


def record_study(
    store: Store,
    settings: Mapping[str, Any],
    grouped: Mapping[Setup, list[Job]],
    identity: Mapping[str, Any],
    paper: Any,
    gone: Set[str],
) -> None:
    """Replace the store's facts. What they say of methods that are not `gone` is kept."""
    setups = list(grouped)
    store.set_facts(
        identity=identity,
        settings=_shown_settings(settings, grouped, store.fact("settings", {}), gone),
        datasets={s.name: s.description | {"settings": _own_settings(s, setups)} for s in setups},
        versions=all_versions(store.fact("versions", {}), _versions()),
        note=settings["note"],
        paper=paper,
        merged=False,
    )


def record_dropped(store: Store, identity: Mapping[str, Any], labels: Set[str]) -> None:
    """Note which of the stored methods are dropped, and what they were."""
    specs = {k: v for each in identity.values() for k, v in each["specs"].items() if k in labels}
    if specs:
        store.set_facts(dropped=store.fact("dropped", {}) | specs)


def stored_methods(folder: str | Path | None) -> tuple[dict[str, Any], Sweeps, dict[str, Any]]:
    """The spec of each method in a folder, its sweeps, and the specs of the methods dropped."""
    if not (folder and holds_store(folder)):
        return {}, {}, {}
    with Store(folder, write=False) as store:
        identities = store.fact("identity", {}).values()
        specs = {label: each["specs"][label] for each in identities for label in each["methods"]}
        return specs, store.fact("settings", {}).get("sweeps", {}), store.fact("dropped", {})


def whole_study(store: Store, study: StudyTable, jobs: list[Job]) -> Any:
    """The study with every method and run that the store holds, for the file that repeats it.

    A method that was a Python object has None as its spec.
    """
    identity, keys = store.fact("identity"), store.run_keys()
    whole: Any = {**study, "data": [dict(table) for table in study["data"]]}
    setups = [setup for setup in by_setup(jobs) if not setup.named_after]
    for table, setup in zip(whole["data"], setups, strict=True):
        stored = identity[setup.name]
        if list(stored["methods"]) != list(method_specs(setup)):
            place = table if "methods" in table or len(setups) > 1 else whole
            specs = {label: stored["specs"][label] for label in stored["methods"]}
            place["methods"] = _with_sweeps(specs, setup)
            if setup.settings["baselines"] and not set(setup.baselines) <= set(
                map(str, specs.values())
            ):
                place["baselines"] = False
        runs = len({key.seed for key in keys if key.dataset == setup.name})
        if runs > with_defaults(StudyTable, whole)["runs"]:
            whole["runs"] = runs
    return whole


def _with_sweeps(specs: dict[str, Any], setup: Setup) -> dict[str, Any]:
    """The methods, with each whole grid written as its sweep again."""
    whole = {name: grid for name, grid in sweeps_of([setup]).items() if grid.keys() <= specs.keys()}
    sweep_of = {label: name for name, grid in whole.items() for label in grid}
    written = specs | {name: storable_spec(setup.named_methods[name]) for name in whole}
    return {name: written[name] for name in map(sweep_of.get, specs, specs)}


def _shown_settings(
    study: Mapping[str, Any],
    grouped: Mapping[Setup, list[Job]],
    stored: Mapping[str, Any],
    gone: Set[str],
) -> dict[str, Any]:
    """The settings to report: those that every data set shares."""
    setups = list(grouped)
    varying = _own_settings(setups[0], setups)
    shared = {key: value for key, value in setups[0].shown_settings().items() if key not in varying}
    firsts = [job for jobs in grouped.values() for job in first_runs(jobs).values()]
    labels = {label: spec for label, spec in stored.get("labels", {}).items() if label not in gone}
    labels |= {job.label: plain(job.spec) for job in firsts if job.spec != job.label}
    gone -= {job.label for job in firsts}
    added = [name for setup in setups for name in added_baselines(setup)]
    sweeps = all_sweeps(stored.get("sweeps", {}), sweeps_of(setups), gone)
    return shared | {
        "name": study["name"] or ", ".join(setup.name for setup in setups),
        **{key: study[key] for key in ("command", "runs", "reference")},
        "detectors": list({label: 0 for jobs in grouped.values() for label in refits_of(jobs)}),
        **({"labels": labels} if labels else {}),
        **({"style": checked(Style, study["style"])} if study["style"] else {}),
        "added_baselines": sorted({*stored.get("added_baselines", ()), *added} - set(gone)),
        **({"sweeps": sweeps} if sweeps else {}),
    }


def all_sweeps(earlier: Sweeps, later: Sweeps, gone: Collection[str]) -> Sweeps:
    """The sweeps of both, less some methods. One that a later sweep has grown from goes too."""
    grids = later.values()
    kept = {k: v for k, v in earlier.items() if not any(v.keys() <= g.keys() for g in grids)}
    return {
        name: left
        for name, grid in (kept | later).items()
        if (left := {label: point for label, point in grid.items() if label not in gone})
    }


def _own_settings(setup: Setup, setups: list[Setup]) -> dict[str, Any]:
    """A data set's values of the settings that differ between the data sets."""
    others = [each.shown_settings() for each in setups]
    return {
        key: value
        for key, value in setup.shown_settings().items()
        if any(key not in each or each[key] != value for each in others)
    }


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions


def all_versions(earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
    """Each library's version; all of them, where a study has run under several."""
    return {
        library: ", ".join(dict.fromkeys(used.split(", ")))
        for library in later | earlier
        for used in [", ".join(each[library] for each in (earlier, later) if library in each)]
    }
