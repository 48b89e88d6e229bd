"""Reads a study from TOML, and writes the TOML that repeats one."""

import contextlib
import os
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w

from metaopt.core import InputError
from metaopt.methods import name_methods
from metaopt.study.checking import Checked, checked
from metaopt.study.config import StudyConfig
from metaopt.study.sizes import at_size

_HEADER = "# Written by metaopt. To repeat this study: metaopt run study.toml --out FOLDER\n"
PATH_KEYS = ("source", "test", "benign_data", "attack_data", "costs")


def built_in_studies() -> dict[str, Path]:
    """The papers' study files, by name."""
    folder = Path(str(resources.files("metaopt.experiments")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_study(path: str | Path, size: str | None = None) -> StudyConfig:
    """A checked study, from a file or by name. Its relative paths start at the file's folder."""
    path = Path(path)
    if str(path.parent) in (".", "experiments") and not os.path.isfile(path):  # noqa: PTH113
        path = built_in_studies().get(path.name.removesuffix(".toml"), path)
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
        checked(StudyConfig, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return checked(StudyConfig, {"name": path.stem, **_anchored(values, path.parent)})


def write_study(config: StudyConfig, path: Path) -> None:
    """Write the file that repeats a study from any folder, unless a user's file has its place."""
    if path.exists() and not path.read_text("utf-8", errors="replace").startswith(_HEADER):
        return
    values = _anchored(_given(config), Path.cwd())
    with contextlib.suppress(TypeError):  # no file can repeat a study of Python objects
        path.write_text(_HEADER + tomli_w.dumps(values), "utf-8")


def _given(value: Any) -> Any:
    if isinstance(value, Checked):
        return {key: _given(each) for key, each in value.given().items() if each is not None}
    return list(map(_given, value)) if isinstance(value, list) else value


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The same settings, with the paths that exist under `folder` made absolute."""
    values = dict(values)
    for key in values.keys() & PATH_KEYS:
        values[key] = _absolute(values[key], folder)
    if "data" in values:
        values["data"] = [_anchored(entry, folder) for entry in values["data"]]
    if "paper_protocol" in values:
        values["paper_protocol"] = _anchored(values["paper_protocol"], folder)
    methods = name_methods(values.get("methods", []))
    if ".py:" in str(methods):
        values["methods"] = _absolute_solvers(methods, folder)
    if isinstance(values.get("detectors"), dict):
        values["detectors"] = _absolute_solvers(values["detectors"], folder)
    return values


def _absolute(value: Any, folder: Path) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(v, str | Path) for v in value):
        return [_absolute(each, folder) for each in value]
    if not isinstance(value, str | Path):
        return value
    # os.path gives False, where Path raises, for a name that no file can have.
    exists = os.path.exists(folder / value)  # noqa: PTH110
    return str((folder / value).absolute() if exists else value)


def _absolute_solvers(spec: Any, folder: Path) -> Any:
    if isinstance(spec, dict):
        return {key: _absolute_solvers(each, folder) for key, each in spec.items()}
    if not isinstance(spec, str) or ".py:" not in spec:
        return spec
    file, _, member = spec.partition(".py:")
    return f"{_absolute(f'{file}.py', folder)}:{member}"
