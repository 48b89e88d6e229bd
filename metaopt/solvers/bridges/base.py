"""What the bridges share: checked settings, and a `repr` that is the same in every process."""

import inspect
from collections.abc import Iterable
from typing import Any

from metaopt.core import Solver, fingerprint, unknown


class Bridge(Solver):
    """A solver that is a name with settings, or a library's own object."""

    def __init__(self, source: Any, **settings: Any) -> None:
        shown = [fingerprint(source)]
        shown += [f"{key}={fingerprint(settings[key])}" for key in sorted(settings)]
        self._repr = f"{type(self).__name__}({', '.join(shown)})"

    def __repr__(self) -> str:
        return self._repr


def check_names(owner: str, kind: type, settings: Iterable[str]) -> None:
    """Refuse a setting that neither the class nor a parent takes: `**kwargs` would swallow it."""
    known = {
        name
        for each in kind.__mro__[:-1]
        for name, parameter in inspect.signature(each).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for name in settings:
        if name not in known:
            raise unknown(f"{owner} setting", name, sorted({*known, "population"}))
