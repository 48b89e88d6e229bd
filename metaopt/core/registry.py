"""Names that are imported on first use, and specs such as `ga(population=50)`."""

import ast
import importlib
import importlib.util
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from metaopt.core.errors import InputError, unknown


class Registry(Mapping[str, Any]):
    """Maps names to `"module:Class"` strings, and imports a class when it is asked for."""

    def __init__(self, kind: str, targets: Mapping[str, str]) -> None:
        self.kind = kind
        self.targets = dict(targets)

    def __iter__(self) -> Iterator[str]:
        return iter(self.targets)

    def __len__(self) -> int:
        return len(self.targets)

    def __contains__(self, name: object) -> bool:
        return name in self.targets

    def __getitem__(self, name: str) -> Any:
        if name not in self.targets:
            raise unknown(self.kind, name, self.targets)
        module, _, attribute = self.targets[name].partition(":")
        return getattr(importlib.import_module(module), attribute)

    def summary(self, name: str) -> str:
        """The first line of the docstring."""
        return (inspect.getdoc(self[name]) or "").partition("\n")[0]

    def create(self, spec: str, **defaults: Any) -> Any:
        """Build from a spec. `defaults` fill the settings that it has and the spec leaves out."""
        name, settings = parse_spec(spec)
        return configure(self[name], name, settings, defaults)


def configure(
    factory: Any, name: str, settings: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Any:
    """Call `factory` with the user's settings, which it must have, and the defaults that it has."""
    if inspect.isabstract(factory):
        raise InputError(f"{name} lacks the method {min(factory.__abstractmethods__)}.")
    parameters = inspect.signature(factory).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        check_setting_names(name, settings, parameters)
    for key, value in settings.items():
        if key in parameters and isinstance(value, str):
            default = parameters[key].default
            if isinstance(default, int | float) and "str" not in str(parameters[key].annotation):
                raise InputError(f"The {name} setting {key} takes a value like {default!r}.")
    known = {key: value for key, value in defaults.items() if key in parameters}
    try:
        inspect.signature(factory).bind(**{**known, **settings})
    except TypeError as error:
        raise InputError(f"{name} cannot be built from its settings: {error}.") from None
    return factory(**{**known, **settings})


def check_setting_names(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if not known:
            raise InputError(f"{owner} has no settings, but was given {name!r}.")
        if name not in known:
            raise unknown(f"{owner} setting", name, known)


def split_list(text: str, separator: str = ",") -> list[str]:
    """Split at the separators that are outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """`"pso(population=20, transfer=v2)"` gives `("pso", {"population": 20, "transfer": "v2"})`."""
    match = re.fullmatch(r"\s*(.+?\.py:\w+|[^()]+?)\s*(?:\((.*)\))?\s*", spec, re.DOTALL)
    pairs = [part.partition("=") for part in split_list(match[2] or "")] if match else []
    if not match or not all(equals for _, equals, _ in pairs):
        raise InputError(f"Cannot read {spec!r}. Write a name, or name(setting=value, ...).")
    name = match[1] if ":" in match[1] else match[1].lower()
    return name, {key.strip().replace("-", "_"): _literal(text.strip()) for key, _, text in pairs}


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return words.get(text.lower(), text)


def lazy_attributes(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that finds submodules, and each name of `homes` in its module."""

    def __getattr__(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        if name.isidentifier() and importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return __getattr__
