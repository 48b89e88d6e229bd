"""Every setting of a study, checked before any work. Files, Python and commands all end here."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from metaopt.core import InputError, split_list, unknown


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return split_list(value)
    return list(value) if isinstance(value, tuple | set | range) else value


Names = Annotated[list[Any], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Settings(BaseModel):
    """What a study sets for all its data sets, and each data set may set for itself."""

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)

    # Reading
    label: str | None = None
    benign: Names = []
    task: Literal["binary", "family", "attack"] = "binary"
    keep: Names = []
    drop: Names = []
    categorical: Names = []
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sample: Count | None = None

    # Protocol
    protocol: Literal["holdout", "repeated", "nested"] = "holdout"
    split: str = "stratified"
    test_size: Share = 0.2
    outer_folds: Annotated[int, Field(ge=2)] = 5
    duplicates: Literal["once", "keep"] = "once"
    preprocess: Names = []
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0

    # Problem
    model: Any = "tree"
    metric: Any = "balanced_accuracy"
    size_weight: Annotated[float, Field(ge=0, lt=1)] = 0.01
    folds: Annotated[int, Field(ge=2)] | Share | None = None
    objectives: Names = []
    require: Names = []
    ban: Names = []
    min_features: Count | None = None
    max_features: Count | None = None
    n_features: Count | None = None
    groups: dict[str, Names] = {}
    costs: Any = None
    starts: list[Names] = []

    # Tuning, in place of feature selection
    tune: Any = None
    space: Any = None
    with_features: bool = False
    tune_rows: Count = 20_000
    fitness: str | None = None

    # Methods and their limits
    methods: dict[str, Any] | Names = []
    baselines: bool = True
    final_pick: bool = False
    budget: Count | None = None
    iterations: Count | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    population: Count | None = None
    centre_bias: bool = False

    # Testing
    detectors: dict[str, Any] | Names = []
    refits: Count = 1
    max_fpr: Share | None = None


class DataConfig(Settings):
    """One data set: a file, several, a folder, a known name, a test function or a live object."""

    source: Any = None
    test: Any = None
    benign_data: list[Any] = []
    attack_data: list[Any] = []
    name: str | None = None

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.source is None and not (self.benign_data or self.attack_data):
            raise ValueError("no data is given: name a source, or benign_data and attack_data")
        return self


class StudyConfig(Settings):
    """Data sets × methods × detectors × runs."""

    name: str | None = None
    command: Literal["compare", "select", "tune"] = "compare"
    data: Annotated[list[DataConfig], Field(min_length=1)]
    runs: Count = 10
    reference: str | None = None

    def data_configs(self) -> list[DataConfig]:
        """Each data set with the study's settings, except those that it sets itself."""
        shared = {
            key: getattr(self, key) for key in self.model_fields_set & set(Settings.model_fields)
        }
        return [
            entry.model_copy(
                update={k: v for k, v in shared.items() if k not in entry.model_fields_set}
            )
            for entry in self.data
        ]


def configure(command: str, data: Any, settings: Mapping[str, Any]) -> StudyConfig:
    """The study of one data set that a command's flat settings describe."""
    values = {key: value for key, value in settings.items() if value is not None}
    if "detector" in values:
        values["detectors"] = values.pop("detector")
        if not isinstance(values["detectors"], str | list | tuple | dict):
            values["detectors"] = [values["detectors"]]
    entry = {"source": data} | {
        key: values.pop(key) for key in ("test", "benign_data", "attack_data") if key in values
    }
    return check_config({**values, "command": command, "data": [entry]})


def check_config(values: dict[str, Any]) -> StudyConfig:
    """The checked study, or one message that names the first wrong key."""
    try:
        return StudyConfig.model_validate(values)
    except ValidationError as error:
        # A misspelt key explains the missing one, so it comes first.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place, owner, where = fault["loc"], StudyConfig.model_fields, ""
        if place[0] == "data" and len(place) > 1:
            where, owner, place = (
                f" in data set {int(place[1]) + 1}",
                DataConfig.model_fields,
                place[2:],
            )
        if fault["type"] == "extra_forbidden":
            raise unknown(f"setting{where}", place[0], owner) from None
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if not place or fault["type"] == "missing":
            what = f"The setting {place[0]!r}" if place else "The study"
            raise InputError(f"{what}{where}: {reason.lower()}.") from None
        raise InputError(f"{place[0]}{where} cannot be {fault['input']!r}: {reason}.") from None
