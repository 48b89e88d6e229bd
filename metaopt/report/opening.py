"""The tables that both the page and the terminal open with. They need no plotting library."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from metaopt.report import tables
from metaopt.report.claims import RULES, additions_table, claims_table
from metaopt.report.frontier import frontier_table
from metaopt.report.published import published_table
from metaopt.report.scope import Scope
from metaopt.study.results import Study


@dataclass(frozen=True)
class CaptionedTable:
    name: str
    caption: str
    frame: pd.DataFrame


def opening_table(study: Study, scopes: Sequence[Scope], reference: str) -> CaptionedTable:
    if not scopes:
        return CaptionedTable("overview", "", pd.DataFrame())
    if len(scopes) > 1:
        caption = (
            f"On how many data sets each method wins, ties or loses a test of fitness against "
            f"{reference}. The later columns average its {study.style['average']} on each data set."
        )
        return CaptionedTable("overview", caption, tables.standings(study, reference))
    (scope,) = scopes
    if scope.frontier:
        caption = "The frontier: the best inner score at each size, and elimination's."
        caption += " A size also keeps its cheaper, weaker subsets." * scope.has_costs
        return CaptionedTable("frontier", caption, frontier_table(scope))
    caption = "Medians over the runs." if scope.is_repeated else "One run of each method."
    if not scope.tested.empty:
        detector = f", with the {scope.detector} detector" * (scope.detector is not None)
        caption += (
            f" Fitness is from the training rows, and the metrics from the test rows{detector}."
        )
    return CaptionedTable("overview", caption, tables.overview(scope))


def paper_tables(study: Study) -> list[CaptionedTable]:
    """The three tables that set a study beside its paper."""
    additions = (
        "Our subset beside the paper's, with the same detector and protocol. The goal is the same "
        "test accuracy or better, with half the features or fewer."
    )
    published = "Published and measured: the median size, and mean test metrics in percent."
    return [
        CaptionedTable("published", published, published_table(study)),
        CaptionedTable("claims", f"The claims. {RULES}", claims_table(study)),
        CaptionedTable("additions", additions, additions_table(study)),
    ]
