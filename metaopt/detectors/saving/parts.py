"""Format 2: an object of metaopt's is stored as its name and its public attributes.

The names here and the attributes' names are therefore part of the format, and no module's is.
"""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.core.registry import Registry
from metaopt.data.preprocessing import STEP_CLASSES
from metaopt.detectors.catalogue import DETECTORS, is_built_in, short_name
from metaopt.detectors.detector import Detector
from metaopt.detectors.neural.own import OwnNetwork
from metaopt.detectors.saving import own_estimators
from metaopt.detectors.trees import SCIKIT_LEARN_TREES, FittedTrees
from metaopt.filters.names import EXTRACTORS

PARTS = Registry(
    "part",
    {
        "detector": "metaopt.detectors.detector:Detector",
        "pipeline": "metaopt.detectors.pipeline:InputPipeline",
        "preparation": "metaopt.data.preprocessing:Preparation",
        "encoder": "metaopt.data.preprocessing.encoding:Encoder",
        "rescaler": "metaopt.detectors.rescaling:Rescaler",
        "own network": "metaopt.detectors.neural.own:OwnNetwork",
        "trees": "metaopt.detectors.trees:FittedTrees",
    }
    | {
        f"{kind} {name}": target
        for kind, registry in {
            "model": DETECTORS,
            "step": STEP_CLASSES,
            "extractor": EXTRACTORS,
        }.items()
        for name, target in registry.targets.items()
        if target.startswith("metaopt.")
    },
)
_NAMES = {target: name for name, target in reversed(PARTS.targets.items())}
# A longer string, such as a booster's model, gets a file of its own.
_LONG_TEXT = 1000


def name_of(value: Any) -> str | None:
    """The name of a value's class in `PARTS`, if it has one."""
    return _NAMES.get(f"{type(value).__module__}:{type(value).__qualname__}")


def restore(name: str, attributes: dict[str, Any]) -> Any:
    """The part of that name with these attributes. None of its class's code runs but its check."""
    if name not in PARTS:
        raise ValueError(f"it has an unknown part, {name!r}")
    part = object.__new__(PARTS[name])
    vars(part).update(attributes)
    if isinstance(part, FittedTrees):
        part.check()
    return part


def npy(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return content.getvalue()


def encode(value: Any, members: dict[str, bytes]) -> Any:
    """A value as JSON, which names the files that it adds to `members`."""

    def file(suffix: str, content: bytes) -> str:
        name = f"{len(members)}{suffix}"
        members[name] = content
        return name

    def each(values: Any) -> list[Any]:
        return [encode(one, members) for one in values]

    if isinstance(value, np.generic):
        value = value.item()
    kind = type(value)
    if kind is str and len(value) > _LONG_TEXT:
        return {"file": file(".txt", value.encode())}
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return each(value)
    if kind is tuple:
        return {"tuple": each(value)}
    if kind is dict:
        return {"keys": each(value), "values": each(value.values())}
    if kind is np.ndarray and value.dtype == object:
        return {"objects": each(value.flat), "shape": value.shape}
    if kind is float:
        return {"float": str(value)}  # JSON has no infinity
    if kind is np.ndarray:
        return {"file": file(".npy", npy(value))}
    if name := name_of(value):
        public = {key: encode(one, members) for key, one in _attributes(value).items()}
        return {"part": name, "attributes": public}
    dumped, inner = own_estimators.dump(value, is_part=name_of)
    return {"skops": file(".skops", dumped), "parts": each(inner)}


def decode(stored: Any, read: Callable[[str], bytes]) -> Any:
    """The value that `encode` stored. `read` gives the content of a file."""

    def each(values: list[Any]) -> list[Any]:
        return [decode(one, read) for one in values]

    match stored:
        case list():
            return each(stored)
        case {"tuple": items}:
            return tuple(each(items))
        case {"keys": keys, "values": values}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"objects": items, "shape": shape}:
            return np.fromiter(each(items), object).reshape(shape)
        case {"float": text}:
            return float(text)
        case {"file": name} if name.endswith(".txt"):
            return read(name).decode()
        case {"file": name}:
            return np.lib.format.read_array(io.BytesIO(read(name)), allow_pickle=False)
        case {"part": name, "attributes": attributes}:
            return restore(name, {key: decode(one, read) for key, one in attributes.items()})
        case {"skops": name, "parts": inner}:
            return own_estimators.load(read(name), each(inner))
        case dict():
            raise ValueError(f"it has an unknown entry, {sorted(stored)}")
    return stored


def _attributes(part: Any) -> dict[str, Any]:
    attributes = {key: value for key, value in vars(part).items() if not key.startswith("_")}
    model = attributes.get("model_")
    # Of the function that builds the user's network, only the name is stored.
    if isinstance(part, OwnNetwork):
        attributes["function"] = short_name(part.function)
    if isinstance(model, OwnNetwork):
        attributes["detector"] = short_name(attributes["detector"])
    by_name = isinstance(part, Detector) and is_built_in(part.detector)
    # From scikit-learn 1.10 a tree can be told to split by category, which only it can score.
    by_category = getattr(model, "categorical_features", None) is not None
    if by_name and isinstance(model, SCIKIT_LEARN_TREES) and not by_category:
        attributes["model_"] = FittedTrees.of(model)
    return attributes
