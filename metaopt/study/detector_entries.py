"""A study's detectors, each a name or a table that says when it is refitted and how it is tuned."""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field

from metaopt.core import InputError, unknown
from metaopt.core.solver import TUNING_BUDGET, small_population
from metaopt.detectors import build_model
from metaopt.methods import Method, make_method
from metaopt.study.checking import Checked, Count, Names, checked
from metaopt.study.config import DataConfig


class Refit(Checked):
    """A detector, the runs that it is refitted for, and the search that tunes it each time."""

    detector: Any
    # These two change no figure, so they stay out of the text that a store compares.
    after: Names = Field(default=[], repr=False)
    runs: Count | None = Field(default=None, repr=False)
    rows: Annotated[int, Field(ge=10)] | None = None
    tune: str | None = None
    space: str | None = None
    fitness: str | None = None
    budget: Count = TUNING_BUDGET
    population: Count | None = None
    tune_rows: Count = 20_000
    while_searching: dict[str, Any] = {}

    def follows(self, method: str, run: int) -> bool:
        """Whether it is refitted for this method in this run, counted from 0."""
        return method in (self.after or [method]) and run < (self.runs or run + 1)

    def tuner(self) -> Method:
        """The method that `tune` names."""
        population = self.population or small_population(self.budget)
        return make_method(self.tune, population=population)

    def __repr__(self) -> str:
        # A user's solver file may change under the same name.
        return super().__repr__() + (self.tuner().identity() if ".py:" in str(self.tune) else "")


def as_refit(detector: Any) -> Refit:
    return detector if isinstance(detector, Refit) else Refit(detector=detector)


def name_detectors(config: DataConfig, methods: Collection[str]) -> dict[str, Any]:
    """The label of each detector to test with; by default the twin of the search's model."""
    chosen = config.detectors or [config.model if config.tune is None else config.tune]
    if config.tune is not None and config.detectors:
        raise InputError("A study that tunes a detector tests that one, so it takes no detectors.")
    if not isinstance(chosen, dict):
        chosen = {each if isinstance(each, str) else type(each).__name__: each for each in chosen}
    named = {
        label: checked(Refit, each, label) if isinstance(each, dict) else each
        for label, each in chosen.items()
    }
    for label, each in named.items():
        _check_refit(label, as_refit(each), methods)
    for method in methods:
        if not any(e.follows(method, 0) and not e.runs for e in map(as_refit, named.values())):
            raise InputError(f"No detector follows {method} in every run. Add one that does.")
    return named


def _check_refit(label: str, refit: Refit, methods: Collection[str]) -> None:
    """Refuse a wrong name or a missing extra before any work."""
    build_model(refit.detector, refit.while_searching)
    for name in refit.after:
        if not isinstance(name, str) or name not in methods:
            raise unknown(f"method before {label}", name, methods)
    if refit.tune is None:
        for key in refit.given().keys() - {"detector", "after", "runs", "rows"}:
            raise InputError(f"{key} in {label} applies to tuning. Name its method, with tune.")
    elif refit.tuner().needs == "features":
        raise InputError(f"{refit.tune} chooses features, so it cannot tune {label}.")
