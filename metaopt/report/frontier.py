"""The frontier of `select` as a table and in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from metaopt.report.scope import Scope
from metaopt.report.words import counted, listed


def frontier_table(scope: Scope) -> pd.DataFrame:
    """A row for each subset of the frontier, with elimination's score where it has that size."""
    found, chosen = scope.frontier, scope.chosen_features
    assert found
    points = found["points"] + [found["all_features"]] * (
        found["all_features"] not in found["points"]
    )
    rivals = {len(each["features"]): each["inner_score"] for each in found["elimination"]}
    table = pd.DataFrame(points)
    sizes = table["features"].map(len)
    marks = [_mark(each["features"], chosen, found) for each in points]
    return pd.DataFrame(
        {
            "subset": marks,
            "n_features": sizes,
            **({"cost_share": table["cost_share"]} if scope.has_cost_shares else {}),
            "inner_score": table["inner_score"],
            "elimination": sizes.map(rivals),
            "names": table["features"],
        }
    )


def _mark(features: list[str], chosen: list[str], found: dict[str, Any]) -> str:
    if features == chosen and not found["at_chance"]:
        return "recommended"
    return "all" if features == found["all_features"]["features"] else ""


def recommendation(scope: Scope) -> Iterator[str]:
    """Which subset to use and why, and then what qualifies that."""
    found, chosen = scope.frontier, scope.chosen_features
    assert found
    whole, detector = found["all_features"], scope.detectors[0] if scope.detectors else "detector"
    if found["at_chance"]:
        yield (
            f"Nothing is recommended: on the training rows, {detector} is at chance with all "
            "features and with every subset."
        )
        return
    tolerance, best = found["tolerance"], max(each["inner_score"] for each in found["points"])
    is_priced, has_costs = tolerance is None, scope.has_costs
    within = "" if is_priced else f"clearly within {counted(tolerance, 'point')} of the best score"
    if whole not in found["points"]:
        within += " that the constraints allow"
    smaller, fewest = ("cheaper", "cheapest") if has_costs else ("smaller", "fewest")
    ours = next(each for each in found["points"] if each["features"] == chosen)
    if chosen == whole["features"]:
        reason = f"no {smaller} subset {'pays' if is_priced else f'is {within}'}"
        if len(chosen) == 1:
            yield f"Recommended: {chosen[0]}, the only feature to choose from."
        else:
            yield f"Only all {len(chosen):,} features will do: {reason}."
    else:
        reason = "the best at that size_weight" if is_priced else f"the {fewest} that are {within}"
        size = f"{len(chosen):,} of {counted(len(whole['features']), 'feature')}"
        if scope.has_cost_shares:
            size += f", with {ours['cost_share']:.1%} of their cost"
        yield f"Recommended: {size}, {reason}: {listed(chosen)}."
    scores = [scope.inner_score_text(x) for x in (ours["inner_score"], best, whole["inner_score"])]
    yield (
        f"Cross-validated on the training rows, {detector} scores {scores[0]} with them. The best "
        f"subset has {scores[1]}, and all features {scores[2]}."
    )
    if not is_priced and not has_costs:
        near = (each for each in found["points"] if best - each["inner_score"] <= tolerance / 100)
        if len((first := next(near))["features"]) < len(chosen):
            yield (
                f"{counted(len(first['features']), 'feature')} reached "
                f"{scope.inner_score_text(first['inner_score'])}, but that may be luck."
            )
