"""What a study file says about the paper that it reruns: its figures and its claims."""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import model_validator

from metaopt.core import unknown
from metaopt.study.checking import Checked, Count

Percentage = Literal["accuracy", "precision", "recall", "specificity", "f1", "fpr", "auc"]
SOUND, AS_PUBLISHED = "sound protocol", "paper's protocol"


class Line(Checked):
    """A method, and the detector behind it: by default the data set's first."""

    method: str
    detector: str | None = None


class Published(Line):
    """A paper's figures for one line, in percent."""

    features: Count | None = None
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    specificity: float | None = None
    f1: float | None = None
    fpr: float | None = None
    auc: float | None = None


class Claim(Line):
    """That a line `reaches` a percentage, or leads each rival in `over` by `by` points.

    A rival is a line, or the name of a method, a detector or a data set, with the rest the same.
    """

    text: str
    data: list[str] = []
    figure: Percentage | Literal["fitness"] = "accuracy"
    reaches: float | None = None
    over: list[str | Line] = []
    by: float = 0
    significantly: bool = False

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.reaches is None) != bool(self.over):
            raise ValueError("a claim takes either reaches or over")
        if self.reaches is not None and self.figure == "fitness":
            raise ValueError("reaches is a percentage, which a fitness is not")
        return self


class Paper(Checked):
    """`ours` are set beside each of the `proposed` lines, and `figures` lead the tables."""

    citation: str = ""
    figures: list[Percentage] = ["accuracy"]
    proposed: list[Line] = []
    ours: list[str] = []
    claims: list[Claim] = []


def check_names(paper: Paper, cases: Sequence[Any]) -> None:
    """Refuse a line that names nothing in the study, which would be left out in silence."""
    known: Mapping[str, set[str]] = {
        "method": {label for case in cases for label in case.methods},
        "detector": {label for case in cases for label in case.detectors},
        "data set": {case.title for case in cases},
    }
    published = [line for case in cases for line in case.config.published]
    named: list[tuple[str, str | None]] = [("method", name) for name in paper.ours]
    rivals = [rival for claim in paper.claims for rival in claim.over]
    named += [("rival", name) for name in rivals if isinstance(name, str)]
    lines = [*paper.proposed, *paper.claims, *published]
    for line in lines + [rival for rival in rivals if isinstance(rival, Line)]:
        named += [("method", line.method), ("detector", line.detector)]
    named += [("data set", name) for claim in paper.claims for name in claim.data]
    for kind, name in named:
        names = known.get(kind) or set().union(*known.values())
        if name is not None and name not in names:
            raise unknown(f"{kind} of the paper", name, sorted(names))
