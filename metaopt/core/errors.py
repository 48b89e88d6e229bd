"""The errors that metaopt explains to its user."""

import difflib
import importlib
from collections.abc import Iterable
from numbers import Integral
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """A mistake in what the user gave. The command line prints it and exits with 2."""


class SolverError(RuntimeError):
    """A solver raised, or broke the contract of the search loop."""


class SearchFailed(RuntimeError):
    """No candidate of a search could be scored."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest names."""
    names = {str(each).lower(): str(each) for each in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=3, cutoff=0.5)
    if nearest:
        advice = f"Did you mean {' or '.join(repr(names[each]) for each in nearest)}?"
    else:
        shown = ", ".join(list(names.values())[:60])
        advice = f"Choose from: {shown}{', …' if len(names) > 60 else '.'}"
    return InputError(f"Unknown {kind} {name!r}. {advice}")


def checked_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"The {name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. "
            f'In the metaopt folder, run: pip install ".[{extra}]"'
        ) from error
