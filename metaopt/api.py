"""The whole tasks: compare methods, select features, tune a detector, run a study file."""

import contextlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pandas as pd

from metaopt import report
from metaopt.core import InputError
from metaopt.core.identity import plain
from metaopt.data.reading.sources import as_list
from metaopt.methods import DEFAULT_METHOD
from metaopt.papers.protocols import describe_for_report, paper_of, with_paper_protocols
from metaopt.study.datasets import load_data
from metaopt.study.estimate import estimate
from metaopt.study.exporting import check_target, write_reduced
from metaopt.study.folder import STORE_FILE, STUDY_FILE, folder_of, holds_store
from metaopt.study.plan import Job, labels_named, method_specs, plan, shard_of, sweeps_of
from metaopt.study.preflight import check_jobs
from metaopt.study.results import Study
from metaopt.study.running.executors import Local
from metaopt.study.running.progress import ProgressDisplay
from metaopt.study.running.runner import Runner
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import (
    CompareKeywords,
    Revising,
    Running,
    SelectKeywords,
    StudyTable,
    Style,
    TuneKeywords,
    declared,
    with_defaults,
)
from metaopt.study.settings.keywords import spelled_out, study_of_keywords
from metaopt.study.settings.study_file import (
    PATH_KEYS,
    find_study,
    is_users_file,
    read_study,
    write_study,
)
from metaopt.study.setups.base import merged
from metaopt.study.setups.kinds import make_setups
from metaopt.study.storage.facts import stored_methods, whole_study
from metaopt.study.storage.merging import merge_stores
from metaopt.study.storage.reading import open_study, read_store
from metaopt.study.storage.resume import resume
from metaopt.study.storage.store import Store, StoreError

log = logging.getLogger("metaopt")


@spelled_out
def compare(
    data: Any,
    methods: Sequence[Any] | Mapping[str, Any] | str = (),
    **settings: Unpack[CompareKeywords],
) -> Study:
    """Run methods side by side, on the same splits, seeds and budget.

    Parameters
    ----------
    data : what `load` takes, a `Dataset`, a test function's name, or a `Problem`
        Or several: a suite's name, such as "uci" or "classic", or a list or dict of them.
    methods : names, specs such as "ga(population=50)", solvers or selectors; or a dict of them
    """
    return _run_command("compare", data, {"methods": methods, **settings})


@spelled_out
def select(data: Any, method: Any = DEFAULT_METHOD, **settings: Unpack[SelectKeywords]) -> Study:
    """One search for features, tested beside all features. With `out`, saves the detector.

    `study.recommended()` is the chosen run, and `study.frontier()` the best subset of each size.
    """
    if settings.get("tune") is not None:
        raise InputError("The setting tune has no effect: select chooses features. Use tune.")
    return _run_command("select", data, _with_one_method(method, "all-features", settings))


@spelled_out
def tune(
    data: Any, detector: Any, method: Any = DEFAULT_METHOD, **settings: Unpack[TuneKeywords]
) -> Study:
    """One search for a detector's hyperparameters, tested beside its defaults.

    `study.recommended()["params"]` has the tuned settings. With `out`, the detector is saved.
    `with_features=True` searches the mask too, and `space` replaces the built-in space.
    """
    keywords = _with_one_method(method, "untuned", settings)
    if plain(keywords.setdefault("tune", detector)) != plain(detector):
        raise InputError("The setting tune has no effect: here it is called 'detector'.")
    return _run_command("tune", data, keywords)


def run(
    study: str | Path,
    *,
    size: str | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    redo: Sequence[str] | str | None = None,
    drop_method: Sequence[str] | str | None = None,
    shard: str | None = None,
) -> Study:
    """Run a study file, or what is left of it.

    Parameters
    ----------
    study : path, or the name of a paper's study, such as "foica"
    size : str, optional
        One of the file's `sizes`; by default the first.
    out : folder, optional
        Holds the store and the report. The same study resumes there; another is refused.
    jobs : int, optional
        Cores to use; all by default. The results do not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Show a progress bar.
    redo, drop_method : labels, optional
        Methods whose stored runs are replaced by new ones, and methods to remove from `out`.
    shard : "I/N", optional
        Run only that part of the study. `merge` joins the parts.
    """
    table = read_study(study, size)
    revision = _revision(table, out, {"redo": redo, "drop_method": drop_method, "shard": shard})
    is_stored = not is_users_file(find_study(study))
    planned = prepare(table, stored=is_stored, without=revision.drop, kept=revision.kept)
    return _run_jobs(
        table, planned, revision, out=out, jobs=jobs, scheduler=scheduler, progress=progress
    )


def dry_run(
    study: str | Path, *, size: str | None = None, jobs: int | None = None, shard: str | None = None
) -> pd.DataFrame:
    """Check a study file, and give what it would run with an estimate of the seconds."""
    table = read_study(study, size)
    planned = prepare(table, stored=not is_users_file(find_study(study)))
    return estimate(shard_of(planned, shard) if shard else planned, jobs)


def prepare(
    study: StudyTable,
    *,
    stored: bool = False,
    without: Collection[str] = (),
    kept: Collection[str] = (),
) -> list[Job]:
    """A study's jobs, with their data loaded and every name and setting checked.

    `stored` says that metaopt wrote the study's file. The methods in `without` are left out. The
    reference and the style may also name those in `kept`, which the output folder holds.
    """
    paper = paper_of(study)
    jobs = plan(study, with_paper_protocols(make_setups(study)), without)
    check_jobs(study, jobs, stored=stored, without=without, kept=kept)
    if paper:
        describe_for_report(paper, jobs)
    return jobs


def redraw(
    source: str | Path,
    *,
    out: str | Path | None = None,
    reference: str | None = None,
    jobs: int | None = None,
    **style: Unpack[Style],
) -> tuple[Study, Path]:
    """Write the report of a stored study, or of a table of curves, and give its folder."""
    source = Path(source)
    if source.is_file() and source.name != STORE_FILE:
        study, folder = report.read_curves(source), source.with_name(f"{source.stem}-report")
    else:
        folder = folder_of(source)
        study = open_study(folder)
    if out and Path(out).resolve() != folder.resolve() and holds_store(out):
        raise InputError(f"{out} holds another study. Use another folder.")
    if ours := style.get("ours"):
        style["ours"] = _label_of(study, ours)
    reference = reference and _label_of(study, reference)
    study = study.styled(**style)
    if chosen := reference or style.get("ours"):
        study.settings["reference"] = chosen
    report.write_report(study, Path(out or folder), reference=reference, jobs=jobs)
    return study, Path(out or folder)


def _label_of(study: Study, name: str) -> str:
    """The label of the one method that a name means, as Mine may mean mine.py:Mine."""
    specs = study.settings.get("labels") or {}
    methods = {label: specs.get(label, label) for label in study.runs.get("method", ())}
    if name not in study.style["labels"].values():
        with contextlib.suppress(InputError):  # the report refuses an unknown name itself
            if len(found := labels_named([name], methods, {})) == 1:
                return found.pop()
    return name


def merge(folders: Sequence[str | Path], out: str | Path) -> Study:
    """Join the stores of one study's shards, or of its other methods, in a new folder."""
    merge_stores(folders, out)
    return open_study(out)


class _Revision(NamedTuple):
    """What the keywords of `Revising` ask for, and the methods that the folder then holds."""

    redo: set[str]
    drop: set[str]
    shard: str | None
    kept: set[str]


def _revision(study: StudyTable, out: Any, keywords: Mapping[str, Any]) -> _Revision:
    given = with_defaults(Revising, checked(Revising, keywords))
    if study.get("command", "compare") != "compare" and (given["shard"] or given["drop_method"]):
        raise InputError("Only a comparison takes --shard or --drop-method.")
    if given["shard"] and not out:
        raise InputError("A shard is merged from its store, so it needs --out.")
    if not (given["redo"] or given["drop_method"] or study.get("reference") or study.get("style")):
        return _Revision(set(), set(), given["shard"], set())
    stored, sweeps, dropped = stored_methods(out)
    setups = with_paper_protocols(make_setups(study))
    specs = stored | {label: spec for each in setups for label, spec in method_specs(each).items()}
    sweeps |= sweeps_of(setups)
    redo = labels_named(given["redo"], specs, sweeps)
    # When the command is repeated, the name of a dropped method must not pass to its variants.
    drop = labels_named(given["drop_method"], dropped | specs, sweeps)
    return _Revision(redo - drop, drop, given["shard"], stored.keys() - drop)


def _with_one_method(method: Any, baseline: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    methods = [method, baseline]
    if settings.get("methods") not in (None, method, methods[:1], methods):
        raise InputError(
            "The setting methods has no effect: here it is called 'method', and names one. "
            "To run several, use compare."
        )
    return {**settings, "methods": methods}


def _run_command(command: str, data: Any, keywords: dict[str, Any]) -> Study:
    running = {key: keywords.pop(key) for key in declared(Running) if key in keywords}
    reduced = keywords.pop("reduced", None) if command != "compare" else None
    revising = {key: keywords.pop(key, None) for key in declared(Revising) if command == "compare"}
    study = study_of_keywords(command, data, keywords)
    revision = _revision(study, running.get("out"), revising)
    if reduced:
        given = merged([study, *study["data"]])
        check_target(reduced, [each for key in PATH_KEYS for each in as_list(given.get(key))])
    jobs = prepare(study, without=revision.drop, kept=revision.kept)
    result = _run_jobs(study, jobs, revision, **running)
    if reduced:
        rows, _ = load_data(jobs[0].setup.settings | {"sample": None})
        chosen: Any = result.best_run()
        write_reduced(rows, chosen["features"], reduced)
    return result


def _run_jobs(
    study: StudyTable, planned: list[Job], revision: _Revision, **running: Unpack[Running]
) -> Study:
    ours = shard_of(planned, revision.shard) if revision.shard else planned
    with contextlib.ExitStack() as stack:
        executor = _executor(running.get("jobs"), running.get("scheduler"))
        stack.enter_context(contextlib.closing(executor))
        store = stack.enter_context(Store(running.get("out")))
        can_run = resume(store, study, planned, paper_of(study), revision.redo, revision.drop)

        def publish() -> Study:
            result = read_store(store)
            if store.path:
                store.commit()
                folder = store.path.parent
                if can_run:
                    write_study(whole_study(store, study, planned), folder / STUDY_FILE)
                report.write_report(result, folder, jobs=running.get("jobs"))
            return result

        try:
            if can_run:
                with ProgressDisplay(running.get("progress", False)) as display:
                    Runner(ours, store, executor, display, _curve_updater(store)).run()
            return publish()
        except KeyboardInterrupt:
            executor.close()
            if store.path:
                log.info("Writing the report of what is done. Ctrl-C again skips it.")
                with contextlib.suppress(StoreError):
                    publish()
            raise


def _executor(jobs: int | None, scheduler: Any) -> Local:
    if scheduler is None:
        return Local(jobs)
    from metaopt.study.running.cluster import Cluster

    return Cluster(scheduler, jobs)


def _curve_updater(store: Store) -> Callable[[], None]:
    """A callback that redraws the curves as seeds finish, in at most 2% of the time."""
    due = time.monotonic() + 5

    def update() -> None:
        nonlocal due
        if store.path and (started := time.monotonic()) > due:
            store.commit()
            report.write_convergence(read_store(store), store.path.parent)
            due = time.monotonic() + 50 * (time.monotonic() - started)

    return update
