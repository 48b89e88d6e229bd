"""A study from the results of the user's own searches."""

from collections.abc import Mapping, Sequence

import pandas as pd

from metaopt.core import InputError, Result
from metaopt.study.results import Study


def study_of_results(
    results: Mapping[str, Result | Sequence[Result]], name: str = "problem"
) -> Study:
    """A study of your own `minimize` runs on one problem, to plot, test or write as a report.

    Runs are paired by seed where all methods used the same seeds, and otherwise in their order.
    """
    runs_of = {
        str(method): [each] if isinstance(each, Result) else list(each)
        for method, each in results.items()
    }
    if not runs_of or not all(
        runs and all(isinstance(run, Result) for run in runs) for runs in runs_of.values()
    ):
        raise InputError('Give each method one or more results: {"ga": [result, ...], ...}.')
    seeds = [[result.seed for result in runs] for runs in runs_of.values()]
    by_seed = all(
        None not in each and len(set(each)) == len(each) and set(each) == set(seeds[0])
        for each in seeds
    )
    rows, traces = [], []
    for method, runs in runs_of.items():
        for index, result in enumerate(runs):
            key = {"dataset": name, "method": method, "seed": result.seed if by_seed else index}
            rows.append(key | _facts(result))
            diversity = result.trace["iteration"].map(result.diversity)
            traces.append(result.trace.assign(**key, diversity=diversity))
    datasets: dict[str, dict[str, object]] = {name: {"features": []}}
    return Study(pd.DataFrame(rows), pd.concat(traces, ignore_index=True), datasets)


def _facts(result: Result) -> dict[str, object]:
    front = None
    if len(result.objectives) > 1:
        objectives = result.front[list(result.objectives)].to_dict("records")
        pairs = zip(objectives, result.front["knee"].tolist(), strict=True)
        front = [{"objectives": values, "knee": knee} for values, knee in pairs]
    figures = ("fitness", "evaluations", "distinct", "seconds", "stopped_by")
    return {name: getattr(result, name) for name in figures} | {
        "detector": None,
        "kind": "search",
        "status": "complete",
        "n_features": int(result.best.sum()) if result.space.mask else None,
        "front": front,
    }
