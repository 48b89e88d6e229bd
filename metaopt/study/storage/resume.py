"""Decides whether a study continues the one in a store. It changes only what it is told to."""

import shlex
from collections.abc import Mapping, Set
from typing import Any

from metaopt.core import InputError, Workers
from metaopt.core.loop import check_score
from metaopt.methods import RunRecord
from metaopt.methods.sizing import MOST_PREFIXES
from metaopt.study import evaluation
from metaopt.study.folder import DETECTOR_FILE
from metaopt.study.plan import Job, at_limits, by_setup, first_runs
from metaopt.study.results import RunKey
from metaopt.study.settings.groups import StudyTable, Testing, declared, with_defaults
from metaopt.study.storage.differences import changed, differences, raised_limits
from metaopt.study.storage.facts import record_dropped, record_study
from metaopt.study.storage.identity import identity_of, new_rules
from metaopt.study.storage.journal import ReadOnlyJournal
from metaopt.study.storage.migration import is_unchecked
from metaopt.study.storage.store import Store

Identities = dict[str, dict[str, Any]]


def unfinished(
    jobs: list[Job], records: Mapping[RunKey, RunRecord], tests: Mapping[RunKey, Any]
) -> list[Job]:
    """The jobs that lack a complete record, or the test metrics of one of their refits."""

    def is_done(job: Job) -> bool:
        searched = job.key in records and records[job.key].status == "complete"
        return searched and all(each.label in tests.get(job.key, ()) for each in job.refits)

    return [job for job in jobs if not is_done(job)]


def resume(
    store: Store,
    study: StudyTable,
    jobs: list[Job],
    paper: Any,
    redo: Set[str] = frozenset(),
    drop: Set[str] = frozenset(),
) -> bool:
    """Record the study in the store, or refuse it with the difference named.

    The stored runs of the methods in `redo` and `drop` go. Under larger limits all runs start
    again. Gives False for a finished study of an earlier protocol, which is left as it is.
    """
    settings, grouped = with_defaults(StudyTable, study), by_setup(jobs)
    compares = settings["command"] == "compare"
    old, records, tests = store.fact("identity", {}), store.records(), store.tests()
    new = {setup.name: identity_of(setup, own) for setup, own in grouped.items()}
    if absent := redo - {job.label for job in jobs}:
        raise InputError(f"To redo {min(absent)}, name it among the methods.")
    withdrawn = _withdrawn_methods(records, old, new) - redo
    gone, detectors = withdrawn | drop, _withdrawn_detectors(store, old, new)
    tested = {(key.dataset, label) for key, each in tests.items() for label in each} - detectors

    found, edited, restarted = _other_owner(store, settings["command"]), [], []
    found += [f"its data is {name}, not {' and '.join(new)}" for name in old if name not in new]
    stored = {setup.name: own for setup, own in grouped.items() if setup.name in old}
    for name, own in stored.items():
        before = old[name]
        before["methods"] = {k: v for k, v in before["methods"].items() if k not in gone}
        before["detectors"] = {k: v for k, v in before["detectors"].items() if (name, k) in tested}
        limits = _replaced_limits(store, records, name, before, new[name])
        now = _identity_at(limits, own, new[name]) if limits else new[name]
        before["methods"] |= {k: v for k, v in now["methods"].items() if k in redo}
        must_keep = ("detectors",) if compares and not limits else ("detectors", "methods")
        found += differences(before, now, must_keep=must_keep)
        edited += changed(before["methods"], now["methods"])
        if (judge := before.get("judge")) and judge != now["judge"]:
            if judge[0] not in before["detectors"]:  # nothing was tested, so it picks anew
                restarted += [key for key in store.run_keys() if key.dataset == name]
            elif now["judge"] and judge[0] != now["judge"][0]:
                found.append(f"its subsets were judged by {judge[0]}, not {now['judge'][0]}")
        new[name]["raised"] = bool(limits or before.get("raised"))
        if limits:
            seeds = {key.seed for key in records if key.dataset == name}
            if seeds - {job.seed for job in own}:
                found.append(f"it has {len(seeds)} runs, and other limits apply to them all")
            restarted += [job.key for job in own if _depends_on(limits, job, records.get(job.key))]
    folder = store.path.parent if store.path else "The store"
    if found:
        raise _another_study(folder, found, [*sorted(redo), *edited] if compares and edited else [])
    if rules := [rule for name in old for rule in new_rules(old[name], new[name])]:
        if not (restarted or redo or drop or unfinished(jobs, records, tests)):
            return False
        raise InputError(
            f"{folder} holds a study of an earlier protocol, which cannot be extended: now "
            f"{', and '.join(dict.fromkeys(rules))}. `metaopt report` still opens it. "
            "Use another folder."
        )
    begun, again = set(store.run_keys(begun=True)), set(restarted)
    for name, own in stored.items():
        kept = [job for job in own if job.key in begun and job.label in old[name]["methods"]]
        _check_stored_runs(store, records, kept, old[name], redo, again)
        _check_attack_names(tests, own[0])

    for name, before in old.items():
        _add_stored_methods(new[name], before, drop, reorder=bool(withdrawn))
    if again:
        store.start_again(again & begun)
    record_dropped(store, old, drop)
    store.discard(gone | redo, detectors)
    record_study(store, settings, grouped, new, paper, gone)
    return True


def _another_study(folder: object, found: list[str], edited: list[str]) -> InputError:
    listed, names = "; ".join(dict.fromkeys(found)), shlex.quote(",".join(dict.fromkeys(edited)))
    cure = f", or replace those runs with --redo {names}" if edited else ""
    return InputError(f"{folder} holds a different study: {listed}. Use another folder{cure}.")


def _add_stored_methods(
    now: dict[str, Any], before: dict[str, Any], drop: Set[str], *, reorder: bool
) -> None:
    """Add the stored methods that this call leaves out to a data set's new identity.

    The stored order holds, unless the call may `reorder` or only puts new methods in between.
    """
    now["specs"] = {k: v for k, v in before["specs"].items() if k not in drop} | now["specs"]
    stored, named = before["methods"], now["methods"]
    if reorder or [label for label in named if label in stored] == list(stored):
        now["methods"] = named | {k: v for k, v in stored.items() if k not in named}
    else:
        now["methods"] = stored | named


def _replaced_limits(
    store: Store,
    records: Mapping[RunKey, RunRecord],
    name: str,
    old: dict[str, Any],
    new: dict[str, Any],
) -> dict[str, Any]:
    """The stored limits that this call replaces.

    A limit may be raised. It may be lowered again only while the runs under the raised one are
    unfinished.
    """
    limits = raised_limits(old["settings"], new["settings"])
    begun = (records.get(key) for key in store.run_keys(begun=True) if key.dataset == name)
    if old.get("raised") and any(not each or each.status == "interrupted" for each in begun):
        lowered = raised_limits(new["settings"], old["settings"])
        limits |= {key: old["settings"][key] for key in lowered}
    return limits


def _identity_at(limits: dict[str, Any], jobs: list[Job], now: dict[str, Any]) -> dict[str, Any]:
    """The identity that these jobs would have under other limits."""
    methods = {label: at_limits(job, limits) for label, job in first_runs(jobs).items()}
    population = methods[jobs[0].label].setup.settings["population"]
    return now | {
        "settings": now["settings"] | limits | {"population": population},
        "methods": {label: job.method_identity() for label, job in methods.items()},
    }


def _depends_on(limits: dict[str, Any], job: Job, record: RunRecord | None) -> bool:
    """A method that draws nothing and stayed below both budgets would give the same again."""
    if job.method.seeded or not record or record.status != "complete":
        return True
    budgets = filter(None, [limits.get("budget"), job.setup.settings["budget"]])
    # A filter spreads the sizes that it tries over a budget that is too small for them all.
    wanted = 1 if record.evaluations == 1 else max(record.evaluations or 0, MOST_PREFIXES)
    return any(wanted >= budget for budget in budgets)


def _other_owner(store: Store, command: str) -> list[str]:
    """The difference, if another command or another study has written to the folder."""
    maker = "minimize" if store.fact("search") else store.fact("settings", {}).get("command")
    if maker:
        return [f"it was made by {maker}, not {command}"] * (maker != command)
    saved = store.detector_path and store.detector_path.exists()
    return [f"it has another study's {DETECTOR_FILE}"] if saved else []


def _withdrawn_methods(
    records: Mapping[RunKey, RunRecord], old: Identities, new: Identities
) -> set[str]:
    """The methods that only ever failed, and are now mended or left out."""
    failed = {key.method for key in records}
    failed -= {key.method for key, each in records.items() if each.status != "failed"}
    return {
        label
        for name in old.keys() & new.keys()
        for label in failed
        if old[name]["methods"].get(label) != new[name]["methods"].get(label)
    }


def _withdrawn_detectors(store: Store, old: Identities, new: Identities) -> set[tuple[str, str]]:
    """The detectors with a failed refit that are now mended, left out or tested in another way."""

    def testing(identity: dict[str, Any], label: str) -> list[Any]:
        return [identity["detectors"].get(label), *map(identity["settings"].get, declared(Testing))]

    return {
        (name, label)
        for name, label in store.fact("failed_refits", [])
        if name in new and testing(old[name], label) != testing(new[name], label)
    }


def _check_stored_runs(
    store: Store,
    records: Mapping[RunKey, RunRecord],
    jobs: list[Job],
    old: dict[str, Any],
    redo: Set[str],
    again: Set[RunKey],
) -> None:
    """Replay each method's first run, which shows a change that its identity does not.

    A stored candidate is also scored again, unless the stored identity covers the problem.
    """
    if not jobs:
        return
    setup, number = jobs[0].setup, jobs[0].split
    split, problem = setup.on_split(number)
    is_covered = problem.identity_covers_data or split is not None
    is_covered &= not any(map(is_unchecked, old["settings"].values()))
    for job in first_runs(jobs).values():
        record, journal = records.get(job.key), store.journal(job.key)
        stored = journal.recorded()
        if record and record.status != "failed" and job.label not in redo and job.key not in again:
            evaluation.check_search(job, split, problem, ReadOnlyJournal(stored))
        if is_covered or job.overrides or not job.method.searches_whole_space:
            continue
        if stored := (stored if record or again else []) or journal.earlier():
            check_score(problem, stored, Workers())
            is_covered = True


def _check_attack_names(tests: Mapping[RunKey, Any], job: Job) -> None:
    """Format 1 has no digest of the attack types, but its test metrics name them."""
    split, _ = job.setup.on_split(0)
    types = split.test.attack_types if split else None
    names = set() if types is None else set(map(str, types.unique()))
    for key, by_detector in tests.items():
        if (key.dataset, key.seed) == (job.key.dataset, job.seed) and any(
            metrics["recall_by_type"].keys() - names for metrics in by_detector.values()
        ):
            raise InputError(
                "The attack types have other names than the stored ones. Use another folder."
            )
