"""Tells the user's own code from that of installed libraries, of which metaopt is one."""

import functools
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any


class OwnCode:
    """The user's code. An installed package joins it once a subclass of metaopt's is met there."""

    def __init__(self) -> None:
        self._plugins: set[str] = set()

    def includes(self, thing: Any) -> bool:
        """Whether a module, function or class, or an object's class, is the user's."""
        if isinstance(thing, ModuleType | FunctionType):
            scope = vars(thing) if isinstance(thing, ModuleType) else thing.__globals__
            return self.includes_module(scope.get("__name__", ""), scope.get("__file__"))
        kind = thing if isinstance(thing, type) else type(thing)
        if "metaopt" in map(package_of, kind.__mro__[1:]):
            self._plugins.add(package_of(kind))  # an installed solver changes with its package
        module = sys.modules.get(kind.__module__)
        # A class that `exec` or `type` made may name any module.
        methods = (each for each in vars(kind).values() if isinstance(each, FunctionType))
        return module is None or self.includes(module) or any(map(self.includes, methods))

    def includes_module(self, name: str, file: str | None) -> bool:
        package = name.partition(".")[0]
        if package == "metaopt":
            return False
        if package == "__main__" or package in self._plugins - sys.stdlib_module_names:
            return True
        file = file or getattr(sys.modules.get(package), "__file__", None)
        if not file or file in ("built-in", "frozen"):
            return package not in sys.stdlib_module_names
        installed = "site-packages" in file or "dist-packages" in file or _has_record(package, file)
        return not installed and not file.startswith(sysconfig.get_path("stdlib"))


@functools.cache
def _has_record(package: str, file: str) -> bool:
    """Whether pip has put a package where this file of it is, as `pip install --target` does."""
    homes = (each.parent for each in Path(file).parents if each.name == package)
    return any(any(home.glob(f"{package}-*.dist-info")) for home in homes)


def own_modules() -> list[ModuleType]:
    """The user's imported Python files."""
    is_own = OwnCode().includes_module
    files = {
        name: getattr(each, "__dict__", {}).get("__file__") for name, each in [*sys.modules.items()]
    }
    own = (name for name, file in files.items() if str(file).endswith(".py") and is_own(name, file))
    return [sys.modules[name] for name in own if vars(sys.modules[name]).get("__name__") == name]


def package_of(thing: Any) -> str:
    return str(thing.__module__).partition(".")[0]
