"""A study on the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metaopt import report
from metaopt.cli.output import Listing, say, say_within, show_saved, table_lines
from metaopt.report.caveats import caveats
from metaopt.report.opening import opening_table, paper_tables
from metaopt.report.scope import Scope, dataset_scopes, settled
from metaopt.report.significance import reference_method
from metaopt.report.table_formats import readable
from metaopt.report.tables import overview
from metaopt.report.verdict import answer, dataset_verdicts, overall_verdicts
from metaopt.report.words import MOST_LISTED, counted, listed
from metaopt.study.results import METRICS, Study, notes_of

MOST_LINES = 47
"""With the lines that say where the report is, 50. The findings are printed whole regardless."""
_FRONTIER_ROWS = 8
_FACTS = """dataset method seed detector status error features components params fitness inner_score
evaluations distinct seconds stopped_by front notes"""


def show_study(study: Study, folder: str | Path | None) -> None:
    study = settled(study)
    say_within(MOST_LINES, _beside_paper(study) if study.paper else _summary(study))
    show_saved(folder)


def show_demo(study: Study, folder: str | Path) -> None:
    """What fits on one screen: the task, the medians, the answer, and what to do next."""
    study = settled(study).shown()
    (scope,), reference = dataset_scopes(study), reference_method(study, None)
    table = overview(scope).drop(columns=["runs", "accuracy", "seconds"], errors="ignore")
    findings = [answer(study, [scope], reference), dataset_verdicts(scope, reference)[0]]
    say_within(MOST_LINES, [[study.settings["note"]], _lines(table), [*dict.fromkeys(findings)]])
    show_saved(folder)
    say("On your own flows: metaopt select flows.csv --out chosen")


def _summary(study: Study) -> Iterator[Sequence[str]]:
    """The page's opening, its findings and its caveats, a block of lines at a time."""
    study = study.shown()
    scopes, reference = dataset_scopes(study), reference_method(study, None)
    first, table = answer(study, scopes, reference), opening_table(study, scopes, reference)
    yield [first]
    if table.name == "frontier":
        rows = _thinned(table.frame)
        left_out = f" The report has all {len(table.frame)} rows." * (len(rows) < len(table.frame))
        yield [table.caption + left_out, *_lines(rows.drop(columns="names"))]
    else:
        yield Listing([table.caption, *_lines(table.frame)])
    if len(scopes) == 1:
        (scope,) = scopes
        if scope.frontier:
            yield ["On the test rows:", *_lines(overview(scope).drop(columns="fitness"))]
        yield [text for text in dataset_verdicts(scope, reference) if text != first]
        if not _answer_names_choice(scope):
            yield Listing(_choices(scope))
        yield Listing(_about_data(scope))
        yield caveats(scopes, reference)
    else:
        yield Listing(overall_verdicts(study))
        yield Listing(caveats(scopes, reference))


def _thinned(frontier: pd.DataFrame) -> pd.DataFrame:
    """The marked subsets, and those that gain most over every smaller one."""
    gains = frontier["inner_score"].cummax().diff().fillna(np.inf)
    steepest = gains.nlargest(_FRONTIER_ROWS).index
    return frontier[frontier.index.isin(steepest) | (frontier["subset"] != "")]


def _lines(table: pd.DataFrame) -> list[str]:
    cells = readable(table)
    return table_lines(cells.header, cells.rows, [*cells.kinds, "number"].index("number"))


def as_json(study: Study) -> dict[str, Any]:
    study = settled(study)
    rows = study.runs.to_dict("records")
    baselines = {
        _place(row): _test_metrics(row) for row in rows if row["method"] in study.baselines
    }
    runs = [
        {name: row.get(name) for name in _FACTS.split()}
        | {"test": _test_metrics(row), "all_features": baselines.get(_place(row))}
        | {name: row.get(name) for name in ("refits", "intervals", "test_distinct")}
        for row in rows
    ]
    if study.settings.get("command") in ("select", "tune"):
        chosen = study.best_run()
        at = 0 if chosen is None else study.runs.index.get_loc(chosen.name)
        found = rows[at].get("frontier") or {}
        frontier = {
            "frontier": found.get("points", []),
            "elimination": found.get("elimination", []),
            "at_chance": dataset_scopes(study)[0].is_at_chance,
        }
        return runs[at] | frontier | {"data": study.datasets[rows[0]["dataset"]]}
    beside = (
        {t.name: t.frame.to_dict("records") for t in paper_tables(study)} if study.paper else {}
    )
    return {"runs": runs, "data": study.datasets, "verdicts": report.verdicts(study), **beside}


def _beside_paper(study: Study) -> Iterator[Sequence[str]]:
    """The tables that set a study beside its paper. The report has each data set's own."""
    yield list(filter(None, [(study.paper or {}).get("citation"), study.settings.get("note")]))
    published, claims, additions = paper_tables(study.styled(methods=[], labels={}))
    if not published.frame.empty:
        yield Listing([published.caption, *_lines(published.frame)])
    goal = "Our subsets, whose goal is the paper's accuracy with half its features:"
    for heading, table, keys in (
        ("The claims:", claims, ["claim", "verdict"]),
        (goal, additions, ["ours", "goal"]),
    ):
        if not table.frame.empty:
            outcomes = table.frame.groupby(keys, sort=False)["dataset"].unique()
            lines = (
                f"  {what}: {outcome} ({listed(names, 3)})"
                for (what, outcome), names in outcomes.to_dict().items()
            )
            yield Listing([heading, *lines])
    if report.rank_methods(study):
        yield overall_verdicts(study)


def _place(row: dict[Any, Any]) -> tuple[Any, ...]:
    return row["dataset"], row["seed"], str(row["detector"])


def _test_metrics(row: dict[Any, Any]) -> dict[str, Any] | None:
    if pd.isna(row.get("accuracy")):
        return None
    names = (*METRICS, "recall_seen", "recall_unseen", "false_alarms_per_hit", "confusion")
    return {name: row.get(name) for name in names}


def _about_data(scope: Scope) -> Iterator[str]:
    facts = scope.info
    if "rows" in facts:
        yield (
            f"{scope.title}: {facts['train_rows']:,} training rows, {facts['test_rows']:,} test "
            f"rows, {counted(len(facts['features']), 'feature')}"
        )
        if aside := [f"{column} ({why})" for column, why in facts["set_aside"].items()]:
            yield f"  Set aside: {listed(aside)}."
        yield from (f"  {note}" for note in facts.get("notes", ()))
    yield from notes_of(scope.counted.drop_duplicates(["method", "detector"]))


def _answer_names_choice(scope: Scope) -> bool:
    """Whether the answer has said all that `_choices` would."""
    adds = scope.is_at_chance or scope.info.get("planted") or scope.runs["front"].notna().any()
    return bool(scope.frontier) and not adds and len(scope.chosen_features) <= MOST_LISTED


def _choices(scope: Scope) -> Iterator[str]:
    """What each method chose in its best run, by inner fitness."""
    runs = scope.runs[~scope.runs["method"].isin(scope.study.baselines)]
    if runs.empty:
        return
    planted, width = scope.info.get("planted") or {}, len(scope.info.get("features", ()))
    best = runs.loc[runs.groupby("method", sort=False)["fitness"].idxmin()].replace({np.nan: None})
    yield "Chosen, in the best run by inner fitness:" if len(runs) > len(best) else "Chosen:"
    wanted = {name for name, role in planted.items() if role in ("informative", "interacting")}
    for row in best.to_dict("records"):
        parts = [f"{key}={_short(value)}" for key, value in (row["params"] or {}).items()]
        features = row["features"] or []
        if pd.notna(row["components"]):
            parts.append(
                f"{row['components']:g} components, which need all {len(features)} columns"
            )
        elif features:
            parts += features if len(features) < width else [f"all {width} features"]
        found = ""
        if wanted and features and pd.isna(row["components"]):
            noise = sum(planted.get(name) == "noise" for name in features)
            found = f" ({len(wanted & set(features))} of {len(wanted)} planted, {noise} noise)"
        yield f"  {row['method']}{found}: {', '.join(parts)}"
    for method, front in best[["method", "front"]].dropna().to_numpy():
        for point in front:
            values = ", ".join(f"{key} {value:.4g}" for key, value in point["objectives"].items())
            yield f"  Pareto front of {method}: {values}{' (the knee)' * point['knee']}"


def _short(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, bool) for each in value):
        return "".join("01"[each] for each in value[:100]) + "…" * (len(value) > 100)
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value[:12]))}{', …' * (len(value) > 12)}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
