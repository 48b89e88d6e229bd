"""The errors that metaopt explains to its user."""

import difflib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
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


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The innermost line that led to an error and is in no library, metaopt included."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        standard = module.partition(".")[0] in sys.stdlib_module_names
        installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
        if not (standard or installed or module.startswith("metaopt.") or file.endswith(".pyx")):
            return traceback.FrameSummary(file, line, frame.f_code.co_name, lookup_line=False)
    return None


def locate(error: BaseException) -> str:
    """An error with the user's own line that led to it, or else with the line that raised it."""
    text, frames = f"{type(error).__name__}: {error}", traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError) or not frames:
        return text
    frame = users_frame(error) or frames[-1]
    return f'{text}\n  File "{frame.filename}", line {frame.lineno}\n    {frame.line}'


@contextmanager
def explained(solver: str) -> Iterator[None]:
    """Turn an error in a solver's code into one that shows the line."""
    try:
        yield
    except (InputError, SolverError):
        raise
    except Exception as error:
        raise SolverError(f"The solver {solver} raised {locate(error)}") from error


def import_extra(module: str, package: str) -> ModuleType:
    """Import an optional dependency, or say that `pip install <package>` gives it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. Run: pip install {package}"
        ) from error


def import_lightgbm() -> ModuleType:
    """LightGBM's wheels leave OpenMP to the system."""
    try:
        return importlib.import_module("lightgbm")
    except OSError as error:
        raise InputError(
            "LightGBM needs OpenMP. Run `brew install libomp` on macOS or `apt install libgomp1` "
            "on Debian, or use another detector, such as --detector forest."
        ) from error
