"""Turns the `space` that a user gives into checked variables, one for each setting to tune."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from metaopt.core import Choice, InputError, Integer, Real, Space, unknown
from metaopt.core.space import as_space
from metaopt.detectors.catalogue import is_in_file, pinned
from metaopt.detectors.neural.own import OwnNetwork
from metaopt.problems.tuning_spaces import Variables, built_in_space

# The name of the mask among a joint candidate's variables.
MASK = "features"


def tuned_variables(
    space: Any, model: Any, name: str, fixed: Mapping[str, Any]
) -> tuple[Variables, Space | None]:
    """The variables to search for the `model` of that `name`, and the user's space, if given."""
    space = pinned(space).named if is_in_file(space) else space
    if space is None or isinstance(space, str):
        return built_in_space(name, space, fixed), None
    if isinstance(space, Mapping):
        space = {setting: _as_variable(each) for setting, each in space.items()}
    space = as_space(space)
    if not space.named:
        raise InputError('Name each variable after a setting, as in {"C": Real(1, 10)}.')
    if MASK in space.variables:
        raise InputError(f"In a space, {MASK!r} stands for the columns. Rename that setting.")
    for setting in sorted(space.variables.keys() & fixed.keys()):
        raise InputError(
            f"{setting} is both fixed in the detector's name and in the space. Remove one of them."
        )
    if isinstance(model, OwnNetwork):
        OwnNetwork.of(model.function, space.variables, {})  # refuses a setting that nothing takes
        _require_storable(space.variables)
    else:
        known = model.get_params()
        for setting in sorted(space.variables.keys() - known.keys()):
            raise unknown(f"{name} setting", setting, known)
    return space.variables, space


def settings_of(candidate: Mapping[str, Any]) -> dict[str, Any]:
    """A candidate without its mask, in Python's own types."""
    return {
        name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for name, value in candidate.items()
        if name != MASK
    }


def lacking_defaults(model: Any, variables: Variables, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """The middle of the space, for the settings for which the user's network has no default."""
    if not isinstance(model, OwnNetwork) or not variables:
        return {}
    space = Space(variables)
    [middle] = space.decode(np.full(space.dim, 0.5))
    return {
        name: value
        for name, value in settings_of(middle).items()
        if name not in fixed and not model.has_default(name)
    }


def _as_variable(given: Any) -> Any:
    """One of Optuna's distributions as a variable, and anything else as it is."""
    if not type(given).__module__.startswith("optuna."):
        return given
    from optuna.distributions import CategoricalDistribution, IntDistribution

    if isinstance(given, CategoricalDistribution):
        return Choice(given.choices)
    if given.single():
        return Choice([given.low])
    kind: Any = Integer if isinstance(given, IntDistribution) else Real
    return kind(given.low, given.high, given.log, given.step)


def _require_storable(variables: Variables) -> None:
    for name, variable in variables.items():
        try:
            json.dumps(getattr(variable, "options", ()), default=np.generic.item)
        except TypeError:
            raise InputError(
                f"The options of {name} must be numbers, text or lists, so that they can be "
                "stored. Choose among names, and look them up inside the function."
            ) from None
