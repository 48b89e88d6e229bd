"""A list as a method's setting expands to a grid of methods.

So does a list in a field of the user's dataclass. `study.settings["sweeps"]` has the grids.
"""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from metaopt.core import InputError, Solver, parse_spec, split_list
from metaopt.core.identity import plain
from metaopt.methods.names import factory_of, parts_of

Sweeps = dict[str, dict[str, dict[str, Any]]]
"""For each sweep's name, the swept settings of each of its methods."""
_Point = dict[str, Any]
_HAS_LIST = re.compile(r"=\s*\[")
_LIST_TYPES = re.compile(r"list|tuple|Sequence|Iterable|Collection|array", re.IGNORECASE)


class _Variant(NamedTuple):
    spec: Any
    values: _Point
    texts: list[str]
    """The values as they were written, such as "rate=0.1"."""


def expanded(named: Mapping[str, Any]) -> tuple[dict[str, Any], Sweeps]:
    """The methods by label, with each sweep replaced by its grid; and those sweeps."""
    methods: dict[str, Any] = {}
    sweeps: Sweeps = {}
    for name, spec in named.items():
        for variant in _variants(spec):
            label = _label(name, variant.texts)
            if plain(methods.setdefault(label, variant.spec)) != plain(variant.spec):
                raise InputError(f"Two methods are called {label}. Give each its own label.")
            if variant.values:
                sweeps.setdefault(name, {})[label] = plain(variant.values)
    return methods, sweeps


def _variants(spec: Any) -> list[_Variant]:
    if isinstance(spec, dict) and "method" in spec:
        return [v._replace(spec=spec | {"method": v.spec}) for v in _variants(spec["method"])]
    if isinstance(spec, Solver) and dataclasses.is_dataclass(spec):
        given = {each.name: getattr(spec, each.name) for each in dataclasses.fields(spec)}
        swept = {key: each for key, each in given.items() if _is_swept(type(spec), key, each)}
        points = [dict(zip(swept, each, strict=True)) for each in product(*swept.values())]
        if swept:
            replace: Callable[..., Any] = dataclasses.replace
            return [
                _Variant(replace(spec, **point), point, [f"{k}={v}" for k, v in point.items()])
                for point in points
            ]
    if not (isinstance(spec, str) and _HAS_LIST.search(spec)):
        return [_Variant(spec, {}, [])]
    variants = []
    for parts in product(*map(_variants_of_part, parts_of(spec))):
        values = {key: value for part in parts for key, value in part.values.items()}
        texts = [text for part in parts for text in part.texts]
        if len(values) < len(texts):
            raise InputError(f"{spec} sweeps two settings of one name. Sweep one at a time.")
        variants.append(_Variant("+".join(p.spec for p in parts) if texts else spec, values, texts))
    return variants


def _variants_of_part(spec: str) -> list[_Variant]:
    name = parse_spec(spec)[0]
    choices = [_choices(name, each) for each in split_list(spec[len(name) :].strip()[1:-1])]
    variants = []
    for chosen in product(*choices):
        swept = [text for text, is_swept in chosen if is_swept]
        written = f"{name}({', '.join(text for text, _ in chosen)})" if swept else spec
        variants.append(_Variant(written, dict(map(_read, swept)), swept))
    return variants


def _choices(name: str, setting: str) -> list[tuple[str, bool]]:
    """The texts that a setting stands for, and whether they are a sweep's."""
    written, _, text = map(str.strip, setting.partition("="))
    if not (text.startswith("[") and text.endswith("]")):
        return [(setting, False)]
    factory, key, items = factory_of(name), _read(setting)[0], split_list(text[1:-1])
    if not _is_swept(factory, key, [_read(f"{key}={item}")[1] for item in items]):
        return [(setting, False)]
    # As a list, the value of a setting that is not declared as one would be swept again.
    items = items if _takes_a_list(factory, key) else [_as_tuple(item) for item in items]
    return [(f"{written}={item}", True) for item in items]


def _read(setting: str) -> tuple[str, Any]:
    return next(iter(parse_spec(f"method({setting})")[1].items()))


def _as_tuple(text: str) -> str:
    value = _read(f"value={text}")[1]
    return repr(tuple(value)) if isinstance(value, list) else text


def _is_swept(factory: Any, key: str, value: Any) -> bool:
    """A setting that takes a list is swept only by a list of lists."""
    if not isinstance(value, list):
        return False
    if _takes_a_list(factory, key):
        return bool(value) and all(isinstance(each, list | tuple) for each in value)
    if not value:
        raise InputError(f"The sweep of {key} has no values.")
    return True


def _takes_a_list(factory: Any, key: str) -> bool:
    parameter = inspect.signature(factory).parameters.get(key)
    if parameter is None:
        return False
    is_list = isinstance(parameter.default, list | tuple | np.ndarray)
    return is_list or bool(_LIST_TYPES.search(str(parameter.annotation)))


def _label(name: str, texts: list[str]) -> str:
    """The values take the place of their lists in the name, or else follow it."""
    added = []
    for text in texts:
        if found := re.search(rf"(?<![\w-]){re.escape(text.partition('=')[0])}\s*=\s*\[", name):
            rest = name[found.end() - 1 :]
            depths = np.cumsum([(each == "[") - (each == "]") for each in rest])
            name = name[: found.start()] + text + rest[int(np.argmin(depths)) + 1 :]
        else:
            added.append(text)
    return f"{name}({', '.join(added)})" if added else name
