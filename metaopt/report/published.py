"""A paper's metrics beside those that a study measured, under each of its protocols."""

from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from metaopt.papers.claims import AS_PUBLISHED, SOUND, Percentage
from metaopt.report.words import title
from metaopt.study.results import Study

PUBLISHED = "published"
_STEPS = {
    "time": ("selection", "training", "detection"),
    "training_time": ("training",),
    "detection_time": ("detection",),
}
_KEYS = ("method", "detector", "seed", "status")


class Variant(NamedTuple):
    """A method and a detector on one data set, whatever the protocol."""

    data: str
    method: str
    detector: str


class PaperResults:
    """Looks up the runs and the published metrics of a study's variants."""

    def __init__(self, study: Study) -> None:
        self.study, self.paper = study, study.paper or {}
        about = {name: info["paper"] for name, info in study.datasets.items() if "paper" in info}
        self._names = {(each["title"], each["protocol"]): name for name, each in about.items()}
        self.about = {each["title"]: each for each in about.values()}
        self.protocols = [p for p in (AS_PUBLISHED, SOUND) if any(p in key for key in self._names)]
        self.published = {
            self.variant(data, entry): entry
            for data, each in self.about.items()
            for entry in each["published"]
        }

    def variant(self, data: str, entry: dict[str, Any]) -> Variant:
        """The variant that a study file's entry names on a data set."""
        first = next(iter(self.about[data]["detectors"]))
        return Variant(data, entry["method"], entry.get("detector") or first)

    def planned(self, variant: Variant) -> dict[str, Any]:
        """The `runs` that a variant is to have, and whether its training rows are `cut`."""
        return self.about[variant.data]["detectors"].get(
            variant.detector, {"runs": 1, "cut": False}
        )

    def info(self, data: str, protocol: str = SOUND) -> dict[str, Any]:
        return self.study.datasets.get(self._names.get((data, protocol), ""), {})

    def values(self, variant: Variant, protocol: str, metric: str) -> pd.Series:
        """A metric for each finished run, by seed. Test metrics are in percent."""
        column = "processor_seconds" if metric in _STEPS else metric
        rows = self._rows(variant.data, protocol).reindex(columns=[*_KEYS, column])
        ours = (rows["method"] == variant.method) & (
            rows["detector"].fillna("") == variant.detector
        )
        values = rows[ours & (rows["status"] == "complete")].set_index("seed")[column].dropna()
        if steps := _STEPS.get(metric):
            values = pd.DataFrame([*values], values.index, steps, float).sum(axis=1, skipna=False)
        return values.dropna().astype(float) * (100 if metric in get_args(Percentage) else 1)

    def size(self, variant: Variant, protocol: str) -> float:
        """The median number of features, or of an extractor's components."""
        sizes = (self.values(variant, protocol, name) for name in ("components", "n_features"))
        return next((each.median() for each in sizes if len(each)), np.nan)

    def shown(self) -> list[Variant]:
        """The variants that have published metrics, or that the paper names; failing those, all."""
        named = [*self.paper.get("proposed", ()), *self.paper.get("claims", ())]
        results = [
            *self.published,
            *(self.variant(d, entry) for d in self.about for entry in named),
        ]
        results = results or [
            Variant(data, *pair)
            for data in self.about
            for pair in self._rows(data, SOUND)[["method", "detector"]].drop_duplicates().to_numpy()
        ]
        measured = (variant for variant in results if len(self.values(variant, SOUND, "accuracy")))
        return sorted(
            dict.fromkeys(measured), key=lambda variant: list(self.about).index(variant.data)
        )

    def called(self, source: str) -> str:
        """A paper that names a test file would not call a random split its protocol."""
        is_ours = source == AS_PUBLISHED and self.paper.get("names_test_file")
        return "random split" if is_ours else source

    def names(self, variant: Variant) -> dict[str, str]:
        shown = self.about[variant.data]["shown"]
        return {"dataset": shown, "method": variant.method, "detector": variant.detector}

    def _rows(self, data: str, protocol: str) -> pd.DataFrame:
        runs = self.study.runs
        return runs[runs["dataset"] == self._names.get((data, protocol))]


def published_table(study: Study) -> pd.DataFrame:
    """Each method's size and leading metrics, as published and under each protocol."""
    results = PaperResults(study)
    rows = []
    for variant in results.shown():
        given = results.published.get(variant, {})
        row = results.names(variant) | {f"features, {PUBLISHED}": given.get("features", np.nan)}
        row |= {f"features, {each}": results.size(variant, each) for each in results.protocols}
        for metric in results.paper.get("figures", ()):
            metrics = side_by_side(results, variant, metric)
            row |= {f"{title(metric)}, {source}": value for source, value in metrics.items()}
        rows.append(row)
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def every_published_metric(study: Study) -> pd.DataFrame:
    """A row for each metric that the paper prints, with the runs behind ours."""
    results = PaperResults(study)
    return pd.DataFrame(
        results.names(variant)
        | {"figure": title(metric), **side_by_side(results, variant, metric)}
        | {"runs": len(results.values(variant, SOUND, metric))}
        for variant, given in results.published.items()
        for metric in get_args(Percentage)
        if metric in given
    )


def side_by_side(results: PaperResults, variant: Variant, metric: str) -> dict[str, float]:
    measured = {each: results.values(variant, each, metric).mean() for each in results.protocols}
    return {PUBLISHED: results.published.get(variant, {}).get(metric, np.nan), **measured}
