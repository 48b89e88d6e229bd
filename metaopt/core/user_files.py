"""Solvers, networks and spaces in the user's own Python files, named as `file.py:name`."""

import ast
import hashlib
import importlib
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

from metaopt.core.errors import InputError, locate, unknown
from metaopt.core.solver import Solver

_importing = threading.RLock()
_running: set[Path] = set()  # the files whose import is under way
_beside: set[str] = set()  # the modules that such files have imported from their own folders


def solver_in_file(path: Path, name: str) -> type[Solver]:
    module = _load(path)
    found = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Solver) and value is not Solver
    }
    if not found:
        raise InputError(f"{path} defines no subclass of metaopt.Solver.")
    if name not in found:
        raise unknown(f"solver in {path}:", name, found)
    return found[name]


def named_in_file(name: str) -> Any:
    """The object that `file.py:name` stands for."""
    file, _, member = name.rpartition(":")
    found = vars(_load(Path(file)))
    if member not in found:
        raise unknown(f"name in {file}:", member, [key for key in found if key[0] != "_"])
    return found[member]


def _load(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"The file {path} does not exist.")
    file = path.resolve()
    with _importing:
        if file in _running:
            raise InputError(f'{path} loads itself. Put that under `if __name__ == "__main__":`.')
        _running.add(file)
        try:
            sources = _sources(file)
            contents = b"".join([bytes(file), *map(Path.read_bytes, sources.values())])
            name = f"metaopt_solver_{hashlib.sha256(contents).hexdigest()[:16]}"
            if name not in sys.modules:
                _execute(name, file, sources)
        except (Exception, SystemExit) as error:
            raise InputError(f"{path} cannot be imported. {locate(error)}") from error
        finally:
            _running.remove(file)
    return sys.modules[name]


def _execute(name: str, file: Path, sources: dict[str, Path]) -> None:
    if len(sources) > 1:  # as Python does for a script
        sys.path.insert(0, str(file.parent))
    for stale in _beside & sources.keys():  # another folder's, or an earlier version
        sys.modules.pop(stale, None)
    _beside.update(sources.keys() - sys.modules.keys())
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), module.__file__, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    # A cluster's workers cannot import these by name, so their classes travel by value.
    for each in filter(None, map(sys.modules.get, [name, *sources])):
        if getattr(each, "__file__", None) in [str(path) for path in sources.values()]:
            importlib.import_module("cloudpickle").register_pickle_by_value(each)


def _sources(path: Path) -> dict[str, Path]:
    """A file, and those in its folder that it imports, directly or not, by their modules' names."""
    sources, unread = {path.stem: path}, [path]
    while unread:
        file = unread.pop()
        for node in ast.walk(ast.parse(file.read_bytes(), str(file))):
            for name in _imported(node):
                beside = path.parent / f"{name.replace('.', '/')}.py"
                if name not in sources and beside.is_file():
                    sources[name] = beside
                    unread.append(beside)
    return sources


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        parent = [node.module] if node.module else []
        return parent + [".".join([*parent, each.name]) for each in node.names if each.name != "*"]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []
