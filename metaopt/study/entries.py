"""A study's methods and detectors, each a name or a table with settings of its own."""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from pydantic import Field

from metaopt.core import InputError, unknown
from metaopt.detectors import build_model
from metaopt.methods import Method, Outcome, Task, make_method, name_methods
from metaopt.methods.extraction import Extraction
from metaopt.methods.pca_gwo import PcaGwo
from metaopt.methods.searches import SolverSearch
from metaopt.problems.tuning_fitness import check_fitness
from metaopt.problems.tuning_spaces import built_in_space
from metaopt.study.checking import Checked, Count, Folds, Names, checked
from metaopt.study.config import DataConfig

SOLVERS = ("auto", "ga", "ics-fso", "hhfa", "ipso", "random")
FILTERS = ("rank-fusion", "vote-fusion", "all-features")
_BASELINES = {"features": ["all-features"], "tuning": ["untuned"], "function": []}
_ONLY_FOR = {
    "features": "chooses features, which this study does not. Use it, and select, on a data set.",
    "tuning": "tunes a detector, which this study does not. Use it in tune, or compare --tune.",
}


class MethodTable(Checked):
    """A method, and the study's settings that it overrides. The budget is never among them."""

    method: Any
    final_pick: bool = False
    model: Any = None
    metric: Any = None
    size_weight: Annotated[float, Field(ge=0, lt=1)] = 0
    folds: Folds | None = None
    max_features: Count | None = None
    n_features: Count | None = None


@dataclass(frozen=True)
class OnOwnProblem(Method):
    """A method whose problem has other settings than the study's. The arena builds that problem."""

    direct: ClassVar[bool] = False

    method: Method
    settings: dict[str, Any]

    @property
    def seeded(self) -> bool:  # type: ignore[override]
        return self.method.seeded

    @property
    def has_own_fitness(self) -> bool:
        return bool(self.settings.keys() - {"max_features", "n_features"})

    def run(self, task: Task) -> Outcome:
        return self.method.run(task)

    def identity(self) -> str:
        return f"{self.method.identity()} {self.settings}"


class Refit(Checked):
    """A detector, the runs that it is refitted for, and the search that tunes it each time."""

    detector: Any
    # These two change no figure, so they stay out of the text that a store compares.
    after: Names = Field(default=[], repr=False)
    runs: Count | None = Field(default=None, repr=False)
    rows: Count | None = None
    tune: str | None = None
    space: str | None = None
    fitness: str | None = None
    budget: Count | None = None
    population: Count | None = None
    tune_rows: Count = 20_000
    while_searching: dict[str, Any] = {}

    def follows(self, method: str, run: int) -> bool:
        """Whether it is refitted for this method in this run, counted from 0."""
        return method in (self.after or [method]) and run < (self.runs or run + 1)


def as_refit(detector: Any) -> Refit:
    return detector if isinstance(detector, Refit) else Refit(detector=detector)


def method_specs(config: DataConfig, kind: str) -> dict[str, Any]:
    """What the user named or passed for each label, and the baselines."""
    named = name_methods(config.methods or [*SOLVERS, *FILTERS * (kind == "features")])
    if config.baselines:
        named |= {name: name for name in ["random", *_BASELINES[kind]] if name not in named}
    return named


def build_method(label: str, spec: Any, config: DataConfig, kind: str) -> Method:
    own = checked(MethodTable, spec, label).given() if isinstance(spec, dict) else {"method": spec}
    defaults = {"population": config.population} if config.population else {}
    method = make_method(own.pop("method"), **defaults)
    if own.pop("final_pick", config.final_pick) and isinstance(method, SolverSearch):
        method = replace(method, final_pick=True)
    for needs in filter(None, [method.needs, own and "features"]):
        if needs != kind:
            raise InputError(f"{label} {_ONLY_FOR[str(needs)]}")
    if own and isinstance(method, Extraction | PcaGwo):
        raise InputError(f"{label} makes components, so it takes no settings but the study's.")
    return OnOwnProblem(method, own) if own else method


def name_detectors(config: DataConfig, methods: dict[str, Method]) -> dict[str, Any]:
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
    return named


def _check_refit(label: str, refit: Refit, methods: dict[str, Method]) -> None:
    """Refuse a wrong name or a missing extra before any work."""
    model = build_model(refit.detector, refit.while_searching)
    for name in refit.after:
        if not isinstance(name, str) or name not in methods:
            raise unknown(f"method before {label}", name, methods)
    if refit.tune is None:
        for key in refit.given().keys() - {"detector", "after", "runs", "rows"}:
            raise InputError(f"{key} in {label} applies to tuning. Name its method, with tune.")
        return
    if make_method(refit.tune).needs == "features":
        raise InputError(f"{refit.tune} chooses features, so it cannot tune {label}.")
    name = str(refit.detector).partition("(")[0]
    if not built_in_space(name, refit.space, {}):
        raise InputError(f"{name} has no built-in settings to tune. Leave out tune in {label}.")
    if refit.fitness:
        check_fitness(refit.fitness, model)
