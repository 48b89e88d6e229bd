"""Checks settings against their declarations, and turns the first mistake into one message."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, get_args, get_origin, is_typeddict

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from metaopt.core import InputError, split_list, unknown
from metaopt.study.settings.groups import OTHER_SPELLINGS, declared


def checked(table: type, values: Any, name: str = "") -> Any:
    """The values that were given, checked and in their usual form. `name` says whose they are."""
    where, keys = f" in {name}" * bool(name), declared(table)
    if not isinstance(values, Mapping):
        raise InputError(f"{name} must be a table of settings, not {values!r}.")
    for key in values:
        if key not in keys:
            raise unknown_setting(key, keys, where)
    for key, each in keys.items():
        if each.required and values.get(key) is None:
            raise InputError(f"The setting {key!r} is missing{where}.")
    return {
        key: _checked_value(table, key, value, where)
        for key, value in values.items()
        if value is not None
    }


def unknown_setting(key: str, known: Collection[str], where: str = "") -> InputError:
    """The error for a key that is misspelt, or spelt as another interface spells it."""
    other = OTHER_SPELLINGS.get(key, "")
    for spelling in (other, other.removesuffix("s")):
        if spelling in known:
            return InputError(f"Unknown setting{where} {key!r}. Here it is called {spelling!r}.")
    return unknown(f"setting{where}", key, known)


def list_schema(handler: Any) -> Any:
    """How pydantic reads a setting that is marked as `Listed`."""
    return BeforeValidator(listed).__get_pydantic_core_schema__(list[Any], handler)


def listed(value: Any) -> Any:
    """One item, several, or text with commas between them, as a list. A dict stays as it is."""
    if isinstance(value, str):
        return split_list(value)
    # An ensemble is one detector, although it can be iterated over.
    several = isinstance(value, Iterable) and not hasattr(value, "fit")
    return value if isinstance(value, dict) else list(value) if several else [value]


def _checked_value(table: type, key: str, value: Any, where: str) -> Any:
    kind = declared(table)[key].type
    if get_origin(kind) is list and is_typeddict(inner := get_args(kind)[0]):
        if not isinstance(value, list):
            raise InputError(f"{key}{where} must be a list of tables, not {value!r}.")
        name = "data set" if key == "data" else key
        return [checked(inner, each, f"{name} {n}{where}") for n, each in enumerate(value, 1)]
    try:
        return _adapter(table, key).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "it must")
        raise InputError(f"{key}{where} cannot be {value!r}: {reason}.") from None


@cache
def _adapter(table: type, key: str) -> TypeAdapter[Any]:
    return TypeAdapter(declared(table)[key].type, config=ConfigDict(allow_inf_nan=False))
