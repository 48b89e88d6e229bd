"""Reads a study from TOML, and writes the TOML that repeats one."""

import os
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w

from metaopt.core import InputError
from metaopt.core.files import replace_file
from metaopt.methods import name_methods
from metaopt.methods.names import parts_of
from metaopt.study.folder import holds_store
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import StudyTable
from metaopt.study.settings.sizes import at_size
from metaopt.study.settings.suites import with_suites

_HEADER = "# Written by metaopt. To repeat this study: metaopt run study.toml --out FOLDER\n"
PATH_KEYS = ("source", "test", "benign_data", "attack_data", "costs")


def built_in_studies() -> dict[str, Path]:
    """The papers' study files, by name."""
    folder = Path(str(resources.files("metaopt.experiments")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_study(path: str | Path) -> Path:
    """The user's file, or else the built-in study of that name."""
    path = Path(path)
    if str(path.parent) in (".", "experiments") and not os.path.isfile(path):  # noqa: PTH113
        return built_in_studies().get(path.name.removesuffix(".toml"), path)
    return path


def read_study(path: str | Path, size: str | None = None) -> StudyTable:
    """A checked study, from a file or by name. Its relative paths start at the file's folder."""
    path = find_study(path)
    try:
        values = tomllib.loads(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    try:
        values = at_size(values, size)
        if (data := values.get("data")) is not None:
            entries = data if isinstance(data, list) else [data]
            values["data"] = [e if isinstance(e, dict) else {"source": e} for e in entries]
        study = _anchored({"name": path.stem, **checked(StudyTable, values)}, path.parent)
        return with_suites(study)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def is_users_file(path: Path) -> bool:
    """Whether there is a study file at this path that metaopt did not write."""
    return path.exists() and not path.read_text("utf-8-sig", errors="replace").startswith(_HEADER)


def write_study(study: StudyTable, path: Path) -> None:
    """Write the file that repeats a study from any folder, unless a user's file has its place."""
    if is_users_file(path):
        return
    try:
        text = _HEADER + tomli_w.dumps(_anchored(study, Path.cwd()))
    except TypeError:  # no file can repeat a study of Python objects
        path.unlink(missing_ok=True)
    else:
        replace_file(path, text.encode())


def storable_spec(spec: Any) -> Any:
    """A method as a study file in any folder would name it, or None for a Python object."""
    try:
        tomli_w.dumps({"spec": spec})
    except TypeError:
        return None
    return _absolute_specs(spec, Path.cwd())


def _anchored(values: Any, folder: Path) -> Any:
    """The same settings, with the paths that exist under `folder` made absolute."""
    values = dict(values)
    for key in values.keys() & PATH_KEYS:
        values[key] = _absolute(values[key], folder)
    if isinstance(values.get("data"), list):
        values["data"] = [_anchored(entry, folder) for entry in values["data"]]
    if "paper_protocol" in values:
        values["paper_protocol"] = _anchored(values["paper_protocol"], folder)
    methods = name_methods(values.get("methods", []))
    if ".py:" in str(methods):
        values["methods"] = _absolute_specs(methods, folder)
    for key in values.keys() & {"detectors", "tune", "space"}:
        values[key] = _absolute_specs(values[key], folder)
    return values


def _absolute(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _absolute(each, folder) for key, each in value.items()}
    if isinstance(value, list | tuple) and all(isinstance(v, str | Path) for v in value):
        return [_absolute(each, folder) for each in value]
    if not isinstance(value, str | Path):
        return value
    # os.path gives False, where Path raises, for a name that no file can have.
    exists = os.path.exists(folder / value)  # noqa: PTH110
    exists = exists and not holds_store(folder / value)  # an --out named after a suite
    return str((folder / value).absolute() if exists else value)


def _absolute_specs(spec: Any, folder: Path) -> Any:
    """The same specs, with the file of each `file.py:name` made absolute."""
    if isinstance(spec, dict):
        return {key: _absolute_specs(each, folder) for key, each in spec.items()}
    if isinstance(spec, list):
        return [_absolute_specs(each, folder) for each in spec]
    if not isinstance(spec, str) or ".py:" not in spec:
        return spec
    *filters, solver = parts_of(spec)
    file, colon, member = solver.partition(".py:")
    anchored = f"{_absolute(f'{file}.py', folder)}:{member}" if colon else solver
    return "+".join([*filters, anchored])
