"""Merges the stores of several parts of one study, such as its shards, into a new store."""

import contextlib
import logging
import shutil
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from metaopt.core import InputError
from metaopt.data.reading.sources import as_list
from metaopt.study.folder import STUDY_FILE, folder_of
from metaopt.study.results import RunKey
from metaopt.study.settings.groups import Shared, declared
from metaopt.study.settings.study_file import is_users_file
from metaopt.study.storage.differences import differences
from metaopt.study.storage.facts import all_sweeps, all_versions
from metaopt.study.storage.identity import new_rules
from metaopt.study.storage.store import Store


def merge_stores(folders: Sequence[str | Path], out: str | Path) -> None:
    """Write a store with every run of these. They are only read."""
    paths = [folder_of(each) for each in as_list(folders)]
    if not paths:
        raise InputError("Name the folders to merge.")
    if Path(out).resolve() in [path.resolve() for path in paths]:
        raise InputError(f"{out} is one of the studies to merge. Give --out a new folder.")
    with contextlib.ExitStack() as stack:
        stores = {path: stack.enter_context(Store(path, write=False)) for path in paths}
        _check(stores)
        sources, facts = _sources(list(stores.values())), _facts(list(stores.values()))
        merged = stack.enter_context(Store(out))
        held = merged.run_keys(begun=True)
        is_in_use = merged.fact("identity") or merged.fact("search")
        if is_in_use and not (merged.fact("merged") and sources.keys() >= set(held)):
            raise InputError(f"{out} holds another study. Use another folder.")
        merged.discard({key.method for key in held}, ())
        merged.set_facts(**facts, merged=True)
        for key, store in sources.items():
            merged.copy_run(store, key)
        _copy_study_file(stores, facts["identity"], Path(out) / STUDY_FILE)


def _copy_study_file(stores: dict[Path, Store], identity: dict[str, Any], target: Path) -> None:
    """Take the file of a store that names the whole study, unless the user's own has its place."""
    if is_users_file(target):
        return
    target.unlink(missing_ok=True)  # an earlier merge's may be of a smaller study
    for path, store in stores.items():
        is_whole = _contents(store.fact("identity")) == _contents(identity)
        if is_whole and (path / target.name).exists():
            shutil.copyfile(path / target.name, target)
            return


def _check(stores: dict[Path, Store]) -> None:
    for path, store in stores.items():
        if store.fact("settings", {}).get("command") != "compare":
            raise InputError(f"{path} holds no comparison, and only those can be merged.")
    for (first, one), (second, other) in combinations(stores.items(), 2):
        if found := _differences(one, other):
            raise InputError(
                f"{first} and {second} cannot be merged. From the first to the second, "
                f"{'; '.join(dict.fromkeys(found))}."
            )


def _differences(one: Store, other: Store) -> list[str]:
    ours, theirs, found = one.fact("identity"), other.fact("identity"), []
    for name in [name for name in ours if name in theirs]:
        found += differences(ours[name], theirs[name], must_keep=())
        if new_rules(ours[name], theirs[name]) or new_rules(theirs[name], ours[name]):
            found.append("the protocol has changed with the release of metaopt")
        if ours[name]["detectors"].keys() != theirs[name]["detectors"].keys():
            found.append("the detectors have changed")
    if ours.keys() != theirs.keys():
        # The report states once the settings that hold for every data set.
        was, now = one.fact("settings"), other.fact("settings")
        keys = [key for key in declared(Shared) if key not in ("methods", "baselines")]
        found += [
            f"{key} was {was.get(key)!r}, and is now {now.get(key)!r}"
            for key in keys
            if was.get(key) != now.get(key)
        ]
        found += [
            text
            for a in ours.values()
            for b in theirs.values()
            for text in differences(a, b | {"settings": {}}, must_keep=())
        ]
    return found


def _sources(stores: list[Store]) -> dict[RunKey, Store]:
    """For each run, the first store that has got furthest with it."""
    best: dict[RunKey, tuple[tuple[bool, int, bool], Store]] = {}
    fitness: dict[RunKey, float] = {}
    for store in stores:
        records, tests = store.records(), store.tests()
        for key in store.run_keys(begun=True):
            record = records.get(key)
            is_complete = bool(record and record.status == "complete")
            if record and is_complete and fitness.setdefault(key, record.fitness) != record.fitness:
                logging.getLogger("metaopt").warning(
                    "%s: %s with seed %d is in two stores with different results. One is kept.",
                    *key,
                )
            reached = is_complete, len(tests.get(key, ())), bool(record)
            if key not in best or reached > best[key][0]:
                best[key] = reached, store
    return {key: store for key, (_, store) in best.items()}


def _facts(stores: list[Store]) -> dict[str, Any]:
    identity: dict[str, Any] = {}
    datasets: dict[str, Any] = {}
    versions: dict[str, str] = {}
    settings = stores[0].fact("settings")
    for store in stores:
        for name, own in store.fact("identity").items():
            datasets.setdefault(name, store.fact("datasets")[name])
            whole = identity.setdefault(name, own)
            for part in ("methods", "specs"):
                whole[part] |= {k: v for k, v in own[part].items() if k not in whole[part]}
            whole["rules"] = list(dict.fromkeys(whole["rules"] + own["rules"]))
        theirs = store.fact("settings")
        added = {name for each in (settings, theirs) for name in each.get("added_baselines", ())}
        settings["added_baselines"] = sorted(added)
        if labels := theirs.get("labels", {}) | settings.get("labels", {}):
            settings["labels"] = labels
        if sweeps := all_sweeps(settings.get("sweeps", {}), theirs.get("sweeps", {}), ()):
            settings["sweeps"] = sweeps
        versions = all_versions(versions, store.fact("versions", {}))
    if settings["name"] == ", ".join(stores[0].fact("identity")):
        settings["name"] = ", ".join(identity)
    return {
        "identity": identity,
        "settings": settings,
        "datasets": datasets,
        "versions": versions,
        "failed_refits": [each for store in stores for each in store.fact("failed_refits", [])],
        **{name: stores[0].fact(name) for name in ("note", "paper")},
    }


def _contents(identity: dict[str, Any]) -> dict[str, list[str]]:
    return {name: list(each["methods"]) for name, each in identity.items()}
