"""Checks the tables of a study, and turns the first fault into one message."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from metaopt.core import InputError, split_list, unknown


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return split_list(value)
    return list(value) if isinstance(value, tuple | set | range) else value


Names = Annotated[list[Any], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Folds = Annotated[int, Field(ge=2)] | Share


class Checked(BaseModel):
    """Settings among which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        """The settings that were not left to their defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}


T = TypeVar("T", bound=Checked)


def checked(kind: type[T], values: Mapping[str, Any], name: str = "") -> T:
    """The checked table, or an error that names the first wrong key. `name` says whose it is."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key explains the missing one, so it comes first.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    owner, tables, key = _locate(kind, list(fault["loc"]))
    where = "".join(f" in {each}" for each in [*reversed(tables), name] if each)
    if fault["type"] == "extra_forbidden":
        raise unknown(f"setting{where}", key, owner.model_fields)
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    if key is None or fault["type"] == "missing":
        what = "The study" if key is None else f"The setting {key!r}"
        raise InputError(f"{what}{where}: {reason.lower()}.")
    raise InputError(f"{key}{where} cannot be {fault['input']!r}: {reason}.")


def _tables_in(annotation: Any) -> list[type[Checked]]:
    if parts := get_args(annotation):
        return [table for part in parts for table in _tables_in(part)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, Checked) else []


def _locate(owner: type[Checked], place: list[Any]) -> tuple[type[Checked], list[str], Any]:
    """The innermost table on the way to a fault, the names of those tables, and the key in it."""
    tables = []
    while len(place) > 1 and place[0] in owner.model_fields:
        inner = _tables_in(owner.model_fields[place[0]].annotation)
        if not inner:
            break
        owner, key = inner[0], place.pop(0)
        number = f" {place.pop(0) + 1}" if isinstance(place[0], int) else ""
        if place[:1] == [owner.__name__]:  # a union names its member
            place.pop(0)
        tables.append(f"{'data set' if key == 'data' else key}{number}")
    return owner, tables, next(iter(place), None)
