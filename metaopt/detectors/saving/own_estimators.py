"""The user's own scikit-learn estimators, which skops stores without pickle.

One of metaopt's classes inside such an estimator, as a step of its pipeline, is stored apart and
leaves a numbered placeholder, so that skops never records one of metaopt's modules.
"""

import copy
import importlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from metaopt.core.errors import InputError, import_extra
from metaopt.detectors.trees import check_nodes

# What a file may hold besides the arrays and scikit-learn estimators that skops itself trusts.
_TRUSTED = [
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    # A pipeline's choice of columns by type.
    "builtins.object",
    "sklearn.compose._column_transformer.make_column_selector",
    # skops trusts these two itself, except under scikit-learn 1.8.
    "sklearn._loss._loss.CyHalfBinomialLoss",
    "sklearn._loss._loss.CyHalfMultinomialLoss",
    # A booster is read back by its library's own parser of models, as the built-in ones are.
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.basic.Booster",
    "collections.OrderedDict",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.core.Booster",
]


class OtherVersion(Exception):
    """scikit-learn cannot build what a file holds, most likely since another version wrote it."""


def placeholder(number: int) -> str:
    return f"<part {number} of the detector>"


def dump(estimator: Any, is_part: Callable[[Any], object]) -> tuple[bytes, list[Any]]:
    """An estimator in skops's format, and the parts that its placeholders stand for."""
    skops = _skops()
    try:
        parts = [each for each in contents(estimator, set(), is_part) if is_part(each)]
        places = {id(part): placeholder(number) for number, part in enumerate(parts)}
        dumped = skops.dumps(copy.deepcopy(estimator, places) if parts else estimator)
        refused = sorted(set(skops.get_untrusted_types(data=dumped)) - set(_TRUSTED))
    except Exception as error:  # skops runs the user's classes, which may raise anything
        refused = [f"{type(estimator).__name__} ({type(error).__name__}: {error})"]
    if refused:
        raise InputError(
            f"This detector cannot be saved, as loading it could run code: {', '.join(refused)}. "
            "Use a built-in detector, or store this one with joblib.dump."
        )
    return dumped, parts


def load(dumped: bytes, parts: list[Any]) -> Any:
    """The estimator that `dump` stored, with its parts back in their places."""
    skops = _skops()
    types = set(skops.get_untrusted_types(data=dumped))
    if refused := sorted(types - set(_TRUSTED)):
        raise InputError(f"It holds types that metaopt never saves: {', '.join(refused)}.")
    if "xgboost.sklearn.XGBClassifier" in types:
        import_extra("xgboost", "xgboost")
    try:
        estimator = skops.loads(dumped, trusted=_TRUSTED)
    except Exception as error:
        raise OtherVersion(error) from error
    inside = list(contents(estimator, set()))
    for each in inside:
        if hasattr(getattr(each, "__dict__", {}).get("tree_"), "children_left"):
            _check_tree(each.tree_, each.n_features_in_)
    places = {placeholder(number): part for number, part in enumerate(parts)}
    found = {id(each): places[each] for each in inside if type(each) is str and each in places}
    return copy.deepcopy(estimator, found) if found else estimator


@cache
def _skops() -> ModuleType:
    """`skops.io`, without the seconds that it would spend on importing torch and Dask.

    It walks all of scikit-learn's packages, these adapters included, and passes over any that
    cannot be imported. Torch beside LightGBM can also crash on macOS.
    """
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask", "cupy")}
    hidden: dict[str, Any] = dict.fromkeys(adapters - sys.modules.keys())
    sys.modules.update(hidden)
    try:
        return importlib.import_module("skops.io")
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


def _check_tree(tree: Any, width: int) -> None:
    """scikit-learn follows a tree's indices without bounds checks, so wrong ones would crash it."""
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree has the wrong number of nodes")
    check_nodes(np.c_[tree.children_left, tree.children_right], tree.feature, width)


def contents(
    whole: Any, seen: set[int], is_closed: Callable[[Any], object] = lambda _: False
) -> Iterator[Any]:
    """An object and all that it holds, once each, without what is inside a closed one."""
    if id(whole) in seen:
        return
    seen.add(id(whole))
    yield whole
    if is_closed(whole):
        return
    if isinstance(whole, np.ndarray):
        inside = list(whole.flat) if whole.dtype == object else []
    elif isinstance(whole, list | tuple):
        inside = list(whole)
    else:
        inside = list(
            (whole if isinstance(whole, dict) else getattr(whole, "__dict__", {})).values()
        )
    for each in inside:
        yield from contents(each, seen, is_closed)
